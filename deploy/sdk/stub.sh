#!/usr/bin/env bash
# Prints a .tbd that exports the names in a file. Usage: stub.sh INSTALL-NAME VERSION FILE
set -euo pipefail

targets='[ x86_64-macos, arm64-macos ]'
cat <<TBD
--- !tapi-tbd
tbd-version: 4
targets: $targets
install-name: '$1'
current-version: $2
exports:
  - targets: $targets
    symbols: [
$(sort -u "$3" | sed 's/.*/      _&,/; $s/,$//')
    ]
...
TBD
