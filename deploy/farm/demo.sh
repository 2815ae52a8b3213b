#!/usr/bin/env bash
# Starts PostgreSQL, BuildGrid, two BuildBox workers and ltod on this machine, links a corpus
# program through them, and checks the result against a link without the farm.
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

# Links on a new server with the given flags, and keeps the outputs and the report in NAME/.
link() {
    local name=$1 url
    shift
    start "$name" "$bin/ltod" serve --listen 127.0.0.1:0 --data-dir "$work/$name-store" "$@"
    await grep '^listening on' "$work/$name.log"
    url=$(sed -n 's/^listening on //p' "$work/$name.log")
    mkdir "$work/out"
    TIMEFORMAT="farm: the $name link took %1R s"
    time LTOD_SERVER=$url LTOD_FALLBACK=off LTOD_DIR=$work/shim LTOD_REPORT=$work/$name.json \
        "$bin/ld64-ltod" "@$line" -o "$work/out/$program" -object_path_lto "$work/out/lto.o"
    mv "$work/out" "$work/$name"
}

count() { grep -oP "\"$1\": *\K[0-9]+" "$work/farm.json"; }

say "installing BuildGrid and compiling $program, unless that is done"
deploy/farm/install-buildgrid.sh "$toolchain/buildgrid"
line=$(cargo run --quiet --locked --package ltod-tests --bin ltod-bench -- line "$program")

work=$(mktemp -d)
services=()
trap stop_services EXIT

say "starting PostgreSQL, BuildGrid and two workers"
start_postgresql
start_buildgrid
for worker in worker-1 worker-2; do
    start "$worker" deploy/farm/worker.sh "http://$BUILDGRID_ADDRESS" "$work/$worker" 1
done

link farm --jobs 0 --remote-executor "grpc://$BUILDGRID_ADDRESS" --remote-actions 4 --log-level debug
link local
say "BuildGrid compiled $(count shards_remote) of $(count shards) shards"
[ "$(count shards_remote)" = "$(count shards)" ]
diff --recursive "$work/farm" "$work/local"
say "$program and its lto.o are byte for byte those of the local link"
