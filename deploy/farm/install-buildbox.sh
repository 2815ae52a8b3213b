#!/usr/bin/env bash
# Installs BuildBox into PREFIX, with its commands in PREFIX/bin.
#
# Debian 12 has no BuildBox, so this unpacks Debian unstable's, with all of its libraries, and
# leaves the system's own packages alone.
set -euo pipefail

# Debian keeps only its newest upload, so an exact version would soon be nowhere to be had.
version=${BUILDBOX_VERSION:-1.4.*}
prefix=$(realpath -m "${1:?usage: install-buildbox.sh PREFIX}")
packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT

"$(dirname "$0")/../private-apt.sh" sid "$(dpkg --print-architecture)" "$packages" \
    install --download-only --no-install-recommends --yes "buildbox=$version" >/dev/null

rm -rf "${prefix:?}/root" "${prefix:?}/bin"
mkdir -p "$prefix/root" "$prefix/bin"
for package in "$packages"/*.deb; do dpkg-deb --extract "$package" "$prefix/root"; done

libraries=$prefix/root/usr/lib/$(uname -m)-linux-gnu
loader=$(find "$libraries" -maxdepth 1 -name 'ld-linux-*')
for command in buildbox-casd buildbox-worker buildbox-run-hosttools; do
    printf '#!/usr/bin/env bash\nexec %q --library-path %q %q "$@"\n' \
        "$loader" "$libraries" "$prefix/root/usr/bin/$command" >"$prefix/bin/$command"
    chmod +x "$prefix/bin/$command"
done
