#!/usr/bin/env bash
# Runs end-to-end tests against a server that has none of Linux's own facilities, and under macOS's
# limits on descriptors. The arguments choose tests, as for `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

# These are about Linux's sandbox itself, or send its loader to a farm.
about_linux=(
    access::an_unsafe_or_broken_setup_does_not_start
    containment::a_busy_worker_is_confined_and_dies_with_the_server
    farm::the_compiler_travels_to_the_farm_and_again_after_eviction
)

# Built where the usual ones are, to share all that does not differ, and then put aside.
cargo build --locked --workspace --all-targets --no-default-features
rm -rf target/portable
mkdir target/portable
cp target/debug/{ltod,ld64-ltod,ltoctl} target/portable
cargo build --locked --workspace --all-targets

ulimit -Sn 256
ulimit -Hn 10240
LTOD_TEST_BIN=$PWD/target/portable cargo test --locked --workspace --test e2e -- "${about_linux[@]/#/--skip=}" "$@"
