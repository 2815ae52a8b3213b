#!/usr/bin/env bash
# One BuildBox worker for BuildGrid at URL, with its cache in DIR. It runs JOBS actions at once.
set -euo pipefail

usage="usage: worker.sh URL DIR [JOBS]"
url=${1:?$usage}
dir=${2:?$usage}
jobs=${3:-$(nproc)}

mkdir -p "$dir"
trap 'jobs -p | xargs -r kill 2>/dev/null; wait' EXIT
# This way of staging inputs needs no FUSE, which containers lack.
BUILDBOX_STAGER=copy-or-link buildbox-casd --cas-remote="$url" --bind="unix:$dir/casd.sock" \
    --quota-high=4G "$dir/cache" &
buildbox-worker --bots-remote="$url" --cas-remote="unix:$dir/casd.sock" --concurrent-jobs="$jobs" \
    --buildbox-run="$(command -v buildbox-run-hosttools)" --platform=OSFamily=linux \
    --bots-retry-limit=8 --log-level=warning "$HOSTNAME-$$" &
wait -n
