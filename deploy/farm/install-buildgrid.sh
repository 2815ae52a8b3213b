#!/usr/bin/env bash
# Installs BuildGrid, with the Python that it needs, and PostgreSQL into PREFIX/bin.
set -euo pipefail

prefix=$(realpath -m "${1:?usage: install-buildgrid.sh PREFIX}")
[ ! -e "$prefix/installed" ] || exit 0

rm -rf "$prefix"
micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.12 pip postgresql >/dev/null
"$prefix/bin/pip" install --quiet --root-user-action=ignore --no-compile 'buildgrid[database]==0.8.16'
touch "$prefix/installed"
