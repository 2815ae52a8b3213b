#!/usr/bin/env bash
# Packs the binaries in BINARIES into two Debian packages and a tarball in OUTPUT.
set -euo pipefail
umask 022

binaries=${1:?usage: package.sh BINARIES OUTPUT}
output=${2:?usage: package.sh BINARIES OUTPUT}
deploy=$(dirname "$0")
version=$("$binaries/ltoctl" --version | cut -d' ' -f2)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

add_ltod-client() {
    install -D -t "$1/bin" "$binaries"/{ld64-ltod,ltoctl}
    ln -s ld64-ltod "$1/bin/ld64.ltod"
    ln -s ld64-ltod "$1/bin/ld.ltod"
    mkdir -p "$1"/share/{bash-completion/completions,doc,man/man1}
    "$binaries/ltoctl" completions bash >"$1/share/bash-completion/completions/ltoctl"
    "$binaries/ltoctl" man "$1/share/man/man1"
    cp -r "$deploy/../docs" "$1/share/doc/ltod"
}

add_ltod-server() {
    install -D -t "$1/bin" "$binaries/ltod"
    install -D -m 644 -t "$1/lib/systemd/system" "$deploy/ltod.service"
    install -D -m 644 -t "$1/share/ltod" "$deploy/ltod.toml" "$deploy"/monitoring/*
}

build_deb() {
    local package=$1 root=$scratch/$1
    "add_$package" "$root/usr"
    mkdir "$root/DEBIAN"
    {
        cat "$deploy/debian/$package.control"
        echo "Version: $version"
        echo "Architecture: $(dpkg --print-architecture)"
    } >"$root/DEBIAN/control"
    dpkg-deb --root-owner-group --build "$root" "$output" >/dev/null
}

mkdir -p "$output"
tarball=ltod-$version-$(uname -m)-linux
for package in ltod-client ltod-server; do
    build_deb "$package"
    cp -aT "$scratch/$package/usr" "$scratch/$tarball"
done
tar --create --gzip --owner=0 --group=0 --file "$output/$tarball.tar.gz" --directory "$scratch" "$tarball"
ls "$output"
