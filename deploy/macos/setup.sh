#!/usr/bin/env bash
# Installs what building ltod needs on a Mac, unless LLVM_SYS_221_PREFIX names an LLVM 22 of your own.
set -euo pipefail

xcrun --find clang >/dev/null
[ -x "${LLVM_SYS_221_PREFIX:-}/bin/llvm-config" ] || brew install llvm@22 lld@22
command -v cargo >/dev/null || brew install rust
