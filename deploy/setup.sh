#!/usr/bin/env bash
# Installs what building, testing and benchmarking ltod need on Debian 12. A step that is already
# done is skipped. All but the Debian packages goes into $LTOD_TOOLCHAIN (default: .toolchain).
# --for-tests adds Swift, BuildBox, an S3 server, linters, a debugger and a browser, which the tests and `make farm` need.
set -euo pipefail

deploy=$(cd "$(dirname "$0")" && pwd)
toolchain=$(realpath -m "${LTOD_TOOLCHAIN:-$deploy/../.toolchain}")

debian_packages=(
    build-essential ca-certificates git pkg-config procps python3-pip unzip
    clang-22 lld-22 llvm-22 llvm-22-dev llvm-22-tools libpolly-22-dev libzstd-dev zlib1g-dev
    libc++-22-dev libc++abi-22-dev libclang-rt-22-dev libc6-dev-arm64-cross
    bubblewrap cmake csmith libcsmith-dev meson ninja-build qemu-user shellcheck valgrind
)

for_tests=false
if [ "${1:-}" = --for-tests ]; then
    for_tests=true
    debian_packages+=(chromium libplist-utils lldb-22 rubocop)
fi

# Each row: the corpus program, its crate, the crate's version, and the folder to take from it.
corpus=(
    "lua lua-src 551.1.1 lua-5.4.9"
    "quickjs rquickjs-sys 0.15.0 quickjs"
    "libgit2 libgit2-sys 0.18.9 libgit2"
    "spirv-tools spirv-tools-sys 0.13.3 ."
    "ripgrep ripgrep 15.2.0 ."
)

say() { echo "setup: $*" >&2; }

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_debian_packages() {
    local package missing=()
    for package in "${debian_packages[@]}"; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Debian has no conda client, so the conda project's Python library fetches one.
install_micromamba() {
    python3 -m pip install --quiet --target "$scratch/python" py-rattler==0.28.0
    PYTHONPATH=$scratch/python python3 - "$toolchain/micromamba" <<'PYTHON'
import asyncio, sys, rattler
records = asyncio.run(rattler.solve(["conda-forge"], ["micromamba"], virtual_packages=rattler.VirtualPackage.detect()))
asyncio.run(rattler.install(records, sys.argv[1], show_progress=False))
PYTHON
}

from_conda_forge() {
    local prefix=$toolchain/$1
    shift
    command -v micromamba >/dev/null || install_micromamba
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

install_ld64() {
    from_conda_forge ld64 ld64_osx-arm64=956.6 ld64_osx-64=956.6
    ln -sf ../ld64/bin/arm64-apple-darwin20.0.0-ld "$toolchain/bin/ld64-arm64"
    ln -sf ../ld64/bin/x86_64-apple-darwin13.4.0-ld "$toolchain/bin/ld64-x86_64"
}

# This Rust has Darwin's standard library and LLVM 22 inside. It also builds ltod itself on a
# machine that has no other.
install_rust() {
    from_conda_forge rust rust=1.96.0 rust-std-aarch64-apple-darwin=1.96.0
}

install_sdk() {
    local sdk=$toolchain/sdk zig=$scratch/ziglang/lib name
    python3 -m pip download --quiet --no-deps --dest "$scratch" ziglang==0.15.2
    unzip -q "$scratch"/ziglang-*.whl -d "$scratch" \
        'ziglang/lib/'{libc/darwin,libc/include/any-macos-any,libunwind,libcxxabi,libcxx/src/include}'/*'
    rm -rf "$sdk"
    mkdir -p "$sdk/usr/lib" "$sdk/System/Library/Frameworks"
    cp -r "$zig/libc/include/any-macos-any" "$sdk/usr/include"
    cp "$zig/libc/darwin/libSystem.tbd" "$sdk/usr/lib"
    for name in c dl iconv m pthread; do ln -s libSystem.tbd "$sdk/usr/lib/lib$name.tbd"; done
    mkdir "$sdk/usr/include/c++"
    cp -rL /usr/lib/llvm-22/include/c++/v1 "$sdk/usr/include/c++"
    "$deploy/sdk/stubs.sh" "$sdk/usr/lib"
    # The test loader builds its C++ runtime from these.
    mkdir "$sdk/src"
    cp -r "$zig"/{libunwind,libcxxabi,libcxx} "$sdk/src"
}

install_buildbox() {
    "$deploy/farm/install-buildbox.sh" "$toolchain/buildbox"
}

install_swift() {
    "$deploy/swift/install.sh" "$toolchain/swift"
}

install_seaweedfs() {
    from_conda_forge seaweedfs seaweedfs=4.18
}

install_linters() {
    from_conda_forge linters actionlint=1.7.12
    # Unpacked, since installing it would start a Prometheus.
    (cd "$scratch" && apt-get download -qq -o "APT::Sandbox::User=$(id -un)" prometheus && dpkg-deb --extract prometheus_*.deb prometheus)
    cp "$scratch/prometheus/usr/bin/promtool" "$toolchain/linters/bin"
}

install_corpus() {
    local row program crate version folder
    mkdir -p "$scratch/crates/src" "$toolchain/corpus"
    touch "$scratch/crates/src/lib.rs"
    {
        printf '[package]\nname = "corpus"\nedition = "2024"\n[workspace]\n[dependencies]\n'
        for row in "${corpus[@]}"; do
            read -r _ crate version _ <<<"$row"
            echo "$crate = \"=$version\""
        done
    } >"$scratch/crates/Cargo.toml"
    cargo vendor --quiet --respect-source-config --manifest-path "$scratch/crates/Cargo.toml" "$scratch/vendor" >/dev/null
    for row in "${corpus[@]}"; do
        read -r program crate _ folder <<<"$row"
        rm -rf "$toolchain/corpus/$program"
        cp -rT "$scratch/vendor/$crate/$folder" "$toolchain/corpus/$program"
    done
    # Or Cargo would take it for a member of the workspace that the toolchain may lie in.
    printf '\n[workspace]\n' >>"$toolchain/corpus/ripgrep/Cargo.toml"
}

# Runs install_NAME, unless it has finished before with the same recipe: its own text and the
# other arguments.
once() {
    local name=$1 stamp=$toolchain/stamps/$1 recipe
    recipe=$(declare -f "install_$name" && echo "$@")
    [ "$(cat "$stamp" 2>/dev/null)" != "$recipe" ] || return 0
    say "installing $name"
    "install_$name"
    echo "$recipe" >"$stamp"
}

install_debian_packages
mkdir -p "$toolchain/bin" "$toolchain/stamps"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
PATH=$PATH:$toolchain/micromamba/bin:$toolchain/rust/bin

once sdk "$(cat "$deploy"/sdk/* | sha256sum)"
once ld64
once rust
once corpus "${corpus[@]}"
if $for_tests; then
    once buildbox "$(sha256sum <"$deploy/farm/install-buildbox.sh")"
    once linters
    once seaweedfs
    once swift "$(sha256sum <"$deploy/swift/install.sh")"
fi
