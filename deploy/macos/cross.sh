#!/usr/bin/env bash
# On Linux: compiles and links the three programs for arm64 macOS under clippy, and checks that each
# import is in the SDK's stubs or is LLVM's. Usage: cross.sh [CARGO-ARGUMENTS...]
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

build() {
    local flags=(-Dwarnings -Clinker=clang-22) argument
    for argument in --target=arm64-apple-macos11 -fuse-ld=lld "-F$stubs" -Wl,-undefined,dynamic_lookup; do
        flags+=("-Clink-arg=$argument")
    done
    PATH=$toolchain/rust/bin:$PATH SDKROOT=$sdk LLVM_SYS_221_PREFIX=$stubs \
        CC_aarch64_apple_darwin=clang-22 CXX_aarch64_apple_darwin=clang++-22 AR_aarch64_apple_darwin=llvm-ar-22 \
        CXXFLAGS_aarch64_apple_darwin=-O0 \
        CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
        RUSTC_WORKSPACE_WRAPPER=$toolchain/rust/bin/clippy-driver \
        cargo build --locked --package ltod --package ltod-client --target $target --target-dir target/macos "$@"
}

# libc++ and libstdc++ spell the same parameters differently, so only the names are compared.
names() {
    "$llvm/bin/llvm-cxxfilt" --no-params "$@" | sed -E 's/\[abi:[a-z0-9]+\]//g; s/std::(__1|__cxx11)::/std::/g; s/long long/long/g' | sort -u
}

imports_outside_the_sdk() {
    "$llvm/bin/llvm-nm" -mu "target/macos/$target/debug/$1" | awk '/dynamically looked up/ { print $(NF - 3) }' | names --strip-underscore
}

write_stubs
build "$@"
llvms=$("$llvm/bin/llvm-nm" -Dj --defined-only "$llvm/lib/libLLVM.so" | sed 's/@.*//' | names)
unknown=$(
    imports_outside_the_sdk ltod | sed 's/^_//' | sort | comm -23 - <(echo "$llvms")
    imports_outside_the_sdk ld64-ltod
    imports_outside_the_sdk ltoctl
)
[ -z "$unknown" ] || { printf 'imports that are neither in the SDK nor in LLVM:\n%s\n' "$unknown" >&2 && exit 1; }
[ "$(imports_outside_the_sdk ltod | grep -c llvm::)" -gt 100 ]
echo "ltod, ld64-ltod and ltoctl link for $target"
