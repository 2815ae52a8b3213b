#!/bin/bash
# Fuzzes each parser, all at once.  Usage: fuzz/run.sh [SECONDS [TARGET...]]
# The corpus, the logs and any failing input stay in target/fuzz/TARGET.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then
  targets=(command_line lists archive object stub debug_info request)
fi

# Only the parsers are instrumented and optimized; the rest is built as for the tests.
flags=(-Zshare-generics=no -Cpasses=sancov-module
  -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
settings=()
for crate in ltod-{client,debuginfo,fuzz,link,shared}; do
  settings+=(--config "profile.dev.package.$crate.opt-level=1")
  settings+=(--config "profile.dev.package.$crate.rustflags=[$(printf '"%s",' "${flags[@]}")]")
done
cp Cargo.lock fuzz/Cargo.lock
RUSTC_BOOTSTRAP=1 cargo build --quiet -Zprofile-rustflags "${settings[@]}" \
  --manifest-path fuzz/Cargo.toml --target-dir target

declare -A jobs
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
for target in "${targets[@]}"; do
  folder=target/fuzz/$target
  mkdir -p "$folder/corpus"
  LTOD_FUZZ_TARGET=$target LTOD_FUZZ_CORPUS=$folder/corpus nice -n 19 target/debug/ltod-fuzz \
    "$folder/corpus" -artifact_prefix="$folder/" -max_total_time="$seconds" -timeout=120 \
    -print_final_stats=1 >"$folder/log" 2>&1 &
  jobs[$target]=$!
done

status=0
for target in "${targets[@]}"; do
  log=target/fuzz/$target/log
  if wait "${jobs[$target]}"; then
    echo "$target: $(grep '^Done ' "$log")"
  else
    echo "$target: FAILED, see $log"
    status=1
  fi
done
exit $status
