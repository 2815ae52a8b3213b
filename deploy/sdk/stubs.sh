#!/usr/bin/env bash
# Writes the two library stubs that the tests' SDK lacks into the given folder.
set -euo pipefail

here=$(dirname "$0")

# Debian's static libc++ matches the headers in the SDK, and Darwin mangles names in the same way.
llvm-readelf-22 --symbols /usr/lib/llvm-22/lib/libc++{,abi}.a |
    awk '$5 != "LOCAL" && $6 == "DEFAULT" && $7 != "UND" { print $8 }' |
    grep -E '^(_Z|__cxa_|__dynamic_cast|__gxx_)' |
    "$here/stub.sh" /usr/lib/libc++.1.dylib 1900 - >"$1/libc++.tbd"

"$here/stub.sh" /usr/lib/libobjc.A.dylib 228 "$here/libobjc.txt" >"$1/libobjc.tbd"
