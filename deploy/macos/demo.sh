#!/usr/bin/env bash
# Links Lua cold, unchanged and after an edit, beside Xcode's linker. Usage: demo.sh BINARIES
# CLANG and RUN are as for programs.sh, and LUA names a folder with Lua's sources.
set -euo pipefail

binaries=$(cd "${1:?usage: demo.sh BINARIES}" && pwd)
repository=$(cd "$(dirname "$0")/../.." && pwd)
read -ra clang <<<"${CLANG:-xcrun clang}"
read -ra run <<<"${RUN:-env}"

cd "$(mktemp -d)"
export LTOD_DIR=$PWD/cache LTOD_SERVER='' LTOD_FALLBACK=off
trap '"$binaries/ltoctl" stop; rm -rf "$PWD"' EXIT
if [ -z "${LUA:-}" ]; then
    cargo init --quiet --lib --vcs none --name corpus crate
    echo 'lua-src = "=551.1.1"' >>crate/Cargo.toml
    cargo vendor --quiet --respect-source-config --manifest-path crate/Cargo.toml vendor >/dev/null
fi
cp "${LUA:-vendor/lua-src/lua-5.4.9}"/*.[ch] "$repository/tests/src/corpus/sources/lua_main.c" .
echo "Compiling Lua with -O2 -g -flto..."
"${clang[@]}" -O2 -g -flto -c ./*.c

link() {
    local TIMEFORMAT="$1 %2R s"
    time "${clang[@]}" -O2 -flto ./*.o -o lua "${@:2}"
    echo 'print(6 * 7)' >product.lua
    [ "$("${run[@]}" ./lua product.lua)" = 42 ]
}

ltod=--ld-path=$binaries/ld64-ltod
link "the usual linker:         "
link "ltod, cold:               " "$ltod"
link "ltod, unchanged:          " "$ltod"
sed -i.old 's/resulting string too large/too long a string/' lstrlib.c
"${clang[@]}" -O2 -g -flto -c lstrlib.c
link "ltod, one function edited:" "$ltod"
