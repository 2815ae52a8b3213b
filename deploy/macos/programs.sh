#!/usr/bin/env bash
# Links small programs with Xcode's compilers and the ltod in BINARIES, and runs them.
# Usage: programs.sh BINARIES [LANGUAGE...]
# CLANG, SWIFTC and RUN, a command that runs a Mach-O program, replace the Mac's own.
set -euo pipefail

binaries=$(cd "${1:?usage: programs.sh BINARIES [LANGUAGE...]}" && pwd)
shift
[ $# -gt 0 ] || set -- c cpp objc swift
sources=$(cd "$(dirname "$0")/programs" && pwd)
read -ra clang <<<"${CLANG:-xcrun clang}"
read -ra swiftc <<<"${SWIFTC:-xcrun swiftc}"
read -ra run <<<"${RUN:-env}"

cd "$(mktemp -d)"
export LTOD_DIR=$PWD/cache LTOD_REPORT=$PWD/report.json LTOD_SERVER='' LTOD_FALLBACK=off LTOD_SHARD_SIZE=1
trap '"$binaries/ltoctl" stop; rm -rf "$PWD"' EXIT
ln -s "$binaries/ld64-ltod" ld64.ltod
linker=$PWD/ld64.ltod

build() {
    case $1 in
    c) "${clang[@]}" -O2 -g -flto --ld-path="$linker" "$sources/main.c" -o app ;;
    cpp) "${clang[@]}" -O2 -g -flto --ld-path="$linker" "$sources/main.cpp" -lc++ -o app ;;
    objc) "${clang[@]}" -O2 -g -flto --ld-path="$linker" -fobjc-arc "$sources/main.m" -framework Foundation -o app ;;
    swift) "${swiftc[@]}" -O -g -lto=llvm-full -Xclang-linker --ld-path="$linker" "$sources/main.swift" -o app ;;
    esac
}

for language; do
    rm -f app report.json
    build "$language"
    grep -q '"linked_by": "server"' report.json
    [ "$("${run[@]}" ./app)" = "$language 42" ]
    if command -v codesign >/dev/null && [ "$(uname -m)" = arm64 ]; then codesign --verify app; fi
    echo "$language: linked by ltod, and runs"
done
if grep 'without a sandbox' cache/ltod.log; then exit 1; fi
