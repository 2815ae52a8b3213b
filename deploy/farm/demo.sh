#!/usr/bin/env bash
# Starts PostgreSQL, BuildGrid, two BuildBox workers and ltod on this machine, links a corpus
# program through them, and checks the result against a link without the farm. It then measures
# the overhead of an action, projects the link onto larger farms, and links once more while a
# worker is killed.
set -euo pipefail

program=${1:-libgit2}
cd "$(dirname "$0")/../.."
toolchain=$(realpath -m "${LTOD_TOOLCHAIN:-.toolchain}")
bin=$(realpath "${LTOD_TEST_BIN:-target/release}")
grid=$toolchain/buildgrid/bin
PATH=$PATH:$toolchain/buildbox/bin:$toolchain/micromamba/bin

say() { echo "farm: $*" >&2; }

# Runs a service, with its output in NAME.log, until this script ends.
start() {
    local name=$1
    shift
    "$@" >"$work/$name.log" 2>&1 &
    services=("$!" "${services[@]}")
}

stop_services() {
    local status=$? service
    for service in "${services[@]}"; do
        if kill "$service" 2>/dev/null; then wait "$service" || true; fi
    done
    if [ "$status" = 0 ]; then rm -rf "$work"; else say "failed; the logs are in $work"; fi
}

await() {
    local deadline=$((SECONDS + 120))
    until "$@" >/dev/null 2>&1; do
        [ "$SECONDS" -lt "$deadline" ] || { say "gave up waiting for: $*" && exit 1; }
        sleep 0.2
    done
}

listens() { : <>"/dev/tcp/${1%:*}/${1#*:}"; }

start_postgresql() {
    # PostgreSQL refuses to run as root.
    local as=()
    [ "$(id -u)" != 0 ] || as=(unshare --map-user=nobody)
    "${as[@]}" "$grid/initdb" --no-sync --auth=trust --username=buildgrid "$work/database" >/dev/null
    start postgresql "${as[@]}" "$grid/postgres" -D "$work/database" -k "$work" -h '' -F
    await "$grid/pg_isready" --host="$work" --username=buildgrid --dbname=postgres
}

start_buildgrid() {
    export BUILDGRID_ADDRESS=127.0.0.1:${LTOD_FARM_PORT:-50051}
    export BUILDGRID_DATABASE="postgresql://buildgrid@/postgres?host=$work"
    export BUILDGRID_BLOBS=$work/blobs
    if listens "$BUILDGRID_ADDRESS" 2>/dev/null; then
        say "$BUILDGRID_ADDRESS is taken; set LTOD_FARM_PORT" && exit 1
    fi
    "$grid/bgd" migrate apply "$BUILDGRID_DATABASE" >"$work/migrate.log" 2>&1
    start buildgrid "$grid/bgd" server start deploy/farm/buildgrid.yml
    await listens "$BUILDGRID_ADDRESS"
}

# Links the response file LINE on a new server with the given flags. The outputs go to NAME/.
link() {
    local name=$1 line=$2 url
    shift 2
    start "$name" "$bin/ltod" serve --listen 127.0.0.1:0 --data-dir "$work/$name-store" --log-level debug "$@"
    await grep '^listening on' "$work/$name.log"
    url=$(sed -n 's/^listening on //p' "$work/$name.log")
    mkdir "$work/out"
    LTOD_SERVER=$url LTOD_FALLBACK=off LTOD_DIR=$work/shim LTOD_REPORT=$work/$name.json \
        "$bin/ld64-ltod" "@$line" -o "$work/out/$program" -object_path_lto "$work/out/lto.o"
    mv "$work/out" "$work/$name"
}

# Prints the values of FIELD in the lines of NAME.log that hold MESSAGE, largest first.
logged() { grep -oP "$2.* $3=\K[0-9]+" "$work/$1.log" | sort -rn; }

# Sets `overhead` to the median time of an action with next to nothing to compile, one at a time.
measure_overhead() {
    local n
    for n in $(seq 30); do echo "int f$n(void) { return $n; }"; done |
        clang-22 --target=arm64-apple-macos11 -flto -xc -c - -o "$work/tiny.o"
    echo "-arch arm64 -platform_version macos 11 11 -dylib $work/tiny.o" >"$work/tiny.line"
    LTOD_SHARD_SIZE=1 link tiny "$work/tiny.line" "${on_farm[@]}" --remote-actions 1 --remote-batch-size 1
    overhead=$(logged tiny "the farm ran an action" ms | awk '{ ms[NR] = $1 } END { print ms[int((NR + 1) / 2)] }')
}

count() { grep -oP "\"$2\": *\K[0-9]+" "$work/$1.json"; }

# Checks that the farm compiled all of the link NAME, and that its outputs are the local link's.
compare() {
    say "BuildGrid compiled $(count "$1" shards_remote) of $(count "$1" shards) shards"
    [ "$(count "$1" shards_remote)" = "$(count "$1" shards)" ]
    diff --recursive "$work/$1" "$work/local"
    say "$program and its lto.o are byte for byte those of the local link"
}

# Prints a process and all its descendants.
family() {
    local child
    echo "$1"
    for child in $(pgrep --parent "$1"); do family "$child"; done
}

compiles() { ps -o args= -p "$(family "$1" | paste -sd,)" | grep 'ltod worker'; }

kill_while_compiling() {
    local members
    await compiles "$1"
    members=$(family "$1")
    kill -KILL "$1"
    # Some of them may have ended meanwhile.
    xargs kill -KILL <<<"$members" || true
}

say "installing BuildGrid and compiling $program, unless that is done"
deploy/farm/install-buildgrid.sh "$toolchain/buildgrid"
line=$("$bin/ltod-bench" line "$program")

work=$(mktemp -d)
services=()
trap stop_services EXIT

say "starting PostgreSQL, BuildGrid and two workers"
start_postgresql
start_buildgrid
for worker in worker-1 worker-2; do
    start "$worker" deploy/farm/worker.sh "http://$BUILDGRID_ADDRESS" "$work/$worker" 1
done
doomed_worker=${services[0]}

on_farm=(--jobs 0 --remote-executor "grpc://$BUILDGRID_ADDRESS")

say "linking $program on the farm, and then on one local core"
link farm "$line" "${on_farm[@]}" --remote-actions 4 --remote-timeout 10m
link local "$line" --jobs 1
compare farm

measure_overhead
say "the link took $(logged farm finished milliseconds) ms on the farm; an action costs $overhead ms"
logged local "compiled a shard" ms |
    awk -v link="$(logged local finished milliseconds)" -v overhead="$overhead" -f deploy/farm/projection.awk

say "linking again, and killing one worker in mid-link"
start killer kill_while_compiling "$doomed_worker"
killer=$!
link bereaved "$line" "${on_farm[@]}" --remote-actions 4 --remote-timeout 10m
wait "$killer"
compare bereaved
