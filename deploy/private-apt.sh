#!/usr/bin/env bash
# Runs apt-get for another Debian suite, as if nothing were installed, and puts what it downloads
# into FOLDER. The system's own packages are left alone.
set -euo pipefail

usage='usage: private-apt.sh SUITE ARCHITECTURE FOLDER APT-GET-ARGUMENTS...'
suite=${1:?$usage} architecture=${2:?$usage} folder=$(realpath -m "${3:?$usage}")
shift 3
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT

# shellcheck disable=SC2016 # apt expands $(REPO_URI)
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
kind=deb
[ "$1" != source ] || kind=deb-src
echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
mkdir -p "$state/lists/partial" "$folder/partial"
touch "$state/status"

options=(
    "Dir::Etc::SourceList=$state/sources.list" Dir::Etc::SourceParts=- "Dir::State::Lists=$state/lists"
    "Dir::State::status=$state/status" "Dir::Cache=$state" "Dir::Cache::Archives=$folder"
    "APT::Architecture=$architecture" "APT::Architectures=$architecture"
    Debug::NoLocking=true "APT::Sandbox::User=$(id -un)" Acquire::Languages=none
)
cd "$folder"
apt-get -qq "${options[@]/#/--option=}" update
apt-get -qq "${options[@]/#/--option=}" "$@"
