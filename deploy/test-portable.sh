#!/usr/bin/env bash
# Runs end-to-end tests against a server that has none of Linux's own facilities, and under macOS's
# limits on descriptors. The arguments choose tests, as for `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

# These are about Linux's sandbox itself.
about_the_sandbox=(
    access::an_unsafe_or_broken_setup_does_not_start
    containment::a_busy_worker_is_confined_and_dies_with_the_server
)

# Built where the usual ones are, to share all that does not differ, and then put aside.
cargo build --locked --workspace --all-targets --no-default-features
rm -rf target/portable
mkdir target/portable
cp target/debug/{ltod,ld64-ltod,ltoctl} target/portable
cargo build --locked --workspace --all-targets

ulimit -Sn 256
ulimit -Hn 10240
LTOD_TEST_BIN=$PWD/target/portable cargo test --locked --workspace --test e2e -- "${about_the_sandbox[@]/#/--skip=}" "$@"
