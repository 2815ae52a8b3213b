#!/usr/bin/env bash
# Writes the two library stubs that the tests' SDK lacks into the given folder.
set -euo pipefail

# Turns symbol names on stdin into a .tbd with the given install name and version.
stub() {
    local targets='[ x86_64-macos, arm64-macos ]'
    cat <<TBD
--- !tapi-tbd
tbd-version: 4
targets: $targets
install-name: '$1'
current-version: $2
exports:
  - targets: $targets
    symbols: [
$(sort -u | sed 's/.*/      _&,/; $s/,$//')
    ]
...
TBD
}

# Debian's static libc++ matches the headers in the SDK, and Darwin mangles names in the same way.
llvm-readelf-22 --symbols /usr/lib/llvm-22/lib/libc++{,abi}.a |
    awk '$5 != "LOCAL" && $6 == "DEFAULT" && $7 != "UND" { print $8 }' |
    grep -E '^(_Z|__cxa_|__dynamic_cast|__gxx_)' |
    stub /usr/lib/libc++.1.dylib 1900 >"$1/libc++.tbd"

stub /usr/lib/libobjc.A.dylib 228 <"$(dirname "$0")/libobjc.txt" >"$1/libobjc.tbd"
