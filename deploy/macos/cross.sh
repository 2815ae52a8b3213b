#!/usr/bin/env bash
# On Linux: compiles and links the three programs for arm64 macOS under clippy, and checks that each
# import is in the SDK's stubs or is LLVM's.
# `cross.sh BINARIES` instead has the ltod in that folder link the client from bitcode.
set -euo pipefail
cd "$(dirname "$0")/../.."

toolchain=$(realpath "${LTOD_TOOLCHAIN:-.toolchain}")
sdk=$toolchain/sdk
llvm=/usr/lib/llvm-22
stubs=$PWD/target/macos/stubs
target=aarch64-apple-darwin

stub() {
    "$PWD/deploy/sdk/stub.sh" "$1" 1 "${2:-/dev/null}"
}

# There is no LLVM for macOS here. Linux's headers and an empty library stand in for it.
write_stubs() {
    local list name
    mkdir -p "$stubs"/{bin,lib}
    stub @rpath/libLLVM.dylib >"$stubs/lib/libLLVM.tbd"
    for list in deploy/macos/frameworks/*.txt; do
        name=$(basename "$list" .txt)
        mkdir -p "$stubs/$name.framework"
        stub "/System/Library/Frameworks/$name.framework/Versions/A/$name" "$list" >"$stubs/$name.framework/$name.tbd"
    done
    cat >"$stubs/bin/llvm-config" <<SCRIPT
#!/bin/sh
case \$1 in
--libdir) echo '$stubs/lib' ;;
--libnames) echo libLLVM.dylib ;;
--system-libs) ;;
*) exec $llvm/bin/llvm-config "\$@" ;;
esac
SCRIPT
    chmod +x "$stubs/bin/llvm-config"
    # Or Cargo would take them for changed.
    find "$stubs" -exec touch --reference=deploy/macos/cross.sh {} +
}

cargo_for_macos() {
    local all=(-Dwarnings -Clinker=clang-22 "${flags[@]}") argument
    for argument in --target=arm64-apple-macos11 "-fuse-ld=$linker" "-F$stubs" -Wl,-undefined,dynamic_lookup; do
        all+=("-Clink-arg=$argument")
    done
    PATH=$toolchain/rust/bin:$PATH SDKROOT=$sdk LLVM_SYS_221_PREFIX=$stubs \
        CC_aarch64_apple_darwin=clang-22 CXX_aarch64_apple_darwin=clang++-22 AR_aarch64_apple_darwin=llvm-ar-22 \
        CXXFLAGS_aarch64_apple_darwin=-O0 CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${all[*]}") \
        cargo build --locked --target $target --target-dir target/macos "$@"
}

# libc++ and libstdc++ spell the same parameters differently, so only the names are compared.
names() {
    "$llvm/bin/llvm-cxxfilt" --no-params "$@" | sed -E 's/\[abi:[a-z0-9]+\]//g; s/std::(__1|__cxx11)::/std::/g; s/long long/long/g' | sort -u
}

imports_outside_the_sdk() {
    "$llvm/bin/llvm-nm" -mu "target/macos/$target/$1" | awk '/dynamically looked up/ { print $(NF - 3) }' | names --strip-underscore
}

expect_none() {
    [ -z "$1" ] || { printf 'imports that are neither in the SDK nor in LLVM:\n%s\n' "$1" >&2 && exit 1; }
}

link_all_with_lld() {
    local linker=lld flags=() llvms
    RUSTC_WORKSPACE_WRAPPER=$toolchain/rust/bin/clippy-driver cargo_for_macos --package ltod --package ltod-client
    llvms=$("$llvm/bin/llvm-nm" -Dj --defined-only "$llvm/lib/libLLVM.so" | sed 's/@.*//' | names)
    expect_none "$(imports_outside_the_sdk debug/ltod | sed 's/^_//' | sort | comm -23 - <(echo "$llvms"))"
    expect_none "$(imports_outside_the_sdk debug/ld64-ltod)$(imports_outside_the_sdk debug/ltoctl)"
    [ "$(imports_outside_the_sdk debug/ltod | grep -c llvm::)" -gt 100 ]
    echo "ltod, ld64-ltod and ltoctl link for $target"
}

link_client_with_ltod() {
    local linker=$1/ld64-ltod flags=(-Clinker-plugin-lto -Clink-arg=-mlinker-version=1015)
    export LTOD_DIR=$PWD/target/macos/cache LTOD_REPORT=$PWD/target/macos/report.json LTOD_SERVER='' LTOD_FALLBACK=off
    rm -f "$LTOD_REPORT" "target/macos/$target"/release/deps/ld64_ltod-*
    CARGO_PROFILE_RELEASE_LTO=fat CARGO_PROFILE_RELEASE_CODEGEN_UNITS=1 CARGO_PROFILE_RELEASE_STRIP=none \
        cargo_for_macos --release --package ltod-client --bin ld64-ltod
    "$1/ltoctl" stop
    grep -E '"(mode|shards)"' "$LTOD_REPORT"
    grep -q '"mode": "planned"' "$LTOD_REPORT"
    expect_none "$(imports_outside_the_sdk release/ld64-ltod)"
    "$1/ltoctl" size --rows 5
}

write_stubs
if [ $# = 0 ]; then link_all_with_lld; else link_client_with_ltod "$(realpath "$1")"; fi
