#!/usr/bin/env bash
# Installs BuildBox into PREFIX, with its commands in PREFIX/bin.
#
# Debian 12 has no BuildBox, so this unpacks Debian unstable's, with all of its libraries, and
# leaves the system's own packages alone.
set -euo pipefail

prefix=$(realpath -m "${1:?usage: install-buildbox.sh PREFIX}")
apt=$(mktemp -d)
trap 'rm -rf "$apt"' EXIT

# shellcheck disable=SC2016 # apt expands $(REPO_URI)
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror sid main" >"$apt/sources.list"
mkdir -p "$apt/lists/partial" "$apt/archives/partial"
touch "$apt/status"

private_apt() {
    apt-get -qq -o "Dir::Etc::SourceList=$apt/sources.list" -o Dir::Etc::SourceParts=- \
        -o "Dir::State::Lists=$apt/lists" -o "Dir::State::status=$apt/status" -o "Dir::Cache=$apt" \
        -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none "$@"
}
private_apt update
private_apt install --download-only --no-install-recommends --yes buildbox >/dev/null

rm -rf "${prefix:?}/root" "${prefix:?}/bin"
mkdir -p "$prefix/root" "$prefix/bin"
for package in "$apt"/archives/*.deb; do dpkg-deb --extract "$package" "$prefix/root"; done

libraries=$prefix/root/usr/lib/$(uname -m)-linux-gnu
loader=$(find "$libraries" -maxdepth 1 -name 'ld-linux-*')
for command in buildbox-casd buildbox-worker buildbox-run-hosttools; do
    printf '#!/usr/bin/env bash\nexec %q --library-path %q %q "$@"\n' \
        "$loader" "$libraries" "$prefix/root/usr/bin/$command" >"$prefix/bin/$command"
    chmod +x "$prefix/bin/$command"
done
