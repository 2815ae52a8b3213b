#!/usr/bin/env bash
# Unpacks Debian 13's Swift into PREFIX, and readies it to compile for macOS. It brings the clang and
# the libLTO of Apple's LLVM fork, and runs on its own C library. PREFIX/bin gets:
#
#   swiftc ...            the compiler's front end, with no Objective-C
#   clang ...             the fork's
#   fork PROGRAM ...      runs a program that is to load PREFIX/libLTO.so
#   runtime-ARCH PROGRAM  runs a Linux program with the Swift runtime loaded
set -euo pipefail

prefix=$(realpath -m "${1:?usage: install.sh PREFIX}")
apt=$(dirname "$0")/../private-apt.sh
version=6.0.3-2
downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT

swift=$prefix/usr/libexec/swift
libraries=$prefix/usr/lib/x86_64-linux-gnu
modules=$prefix/darwin

# A later C library may need a later dynamic loader, so each architecture has both.
unpack() {
    local architecture=$1 root=$2 package
    shift 2
    "$apt" trixie "$architecture" "$downloads/$architecture" "$@" >/dev/null
    mkdir -p "$root"
    for package in "$downloads/$architecture"/*.deb; do dpkg-deb --extract "$package" "$root"; done
}

wrap() {
    local script=$prefix/bin/$1
    shift
    printf '#!/usr/bin/env bash\nexec %s"$@"\n' "$(printf '%q ' "$@")" >"$script"
    chmod +x "$script"
}

runtime_of() {
    local folder=$1/usr/libexec/swift/lib/swift/linux
    echo "$folder/libswiftCore.so:$folder/libswift_Concurrency.so"
}

write_commands() {
    local fork=("$libraries/ld-linux-x86-64.so.2" --library-path "$libraries") arm=$prefix/arm64
    mkdir -p "$prefix/bin"
    wrap fork "${fork[@]}"
    wrap clang "${fork[@]}" "$swift/bin/clang" -no-canonical-prefixes -fintegrated-cc1
    wrap frontend "${fork[@]}" "$swift/bin/swift-frontend" -frontend -resource-dir "$swift/lib/swift" \
        -disable-objc-interop -I "$modules" -module-cache-path "$prefix/module-cache"
    wrap swiftc "$prefix/bin/frontend" -parse-as-library -disable-legacy-type-info \
        -disable-readonly-static-objects -disable-implicit-string-processing-module-import \
        -disable-autolinking-runtime-compatibility{,-concurrency}
    wrap runtime-x86_64 "${fork[@]}" --preload "$(runtime_of "$prefix")"
    wrap runtime-arm64 qemu-aarch64 "$arm/usr/lib/ld-linux-aarch64.so.1" \
        --library-path "$arm/usr/lib/aarch64-linux-gnu:$arm/usr/libexec/swift/lib/swift/linux" \
        --preload "$(runtime_of "$arm")"
    ln -sf "$(find "$swift/" -name 'libLTO.so*' -type f -print -quit)" "$prefix/libLTO.so"
}

# Linux's interface, less its availability, describes the runtime that the programs will run on.
compile_module() {
    local name=$1 built=$modules/$1.swiftmodule intel=x86_64-apple-macos15.0 arm=arm64-apple-macosx15.0
    # It stays, since dsymutil copies it into each dSYM.
    local interface=$prefix/interfaces/$name.swiftinterface
    mkdir -p "$built" "$prefix/interfaces"
    sed -E -e "/swift-module-flags:/ { s/-target [^ ]+/-target $intel/; s/ -(static|target-min-inlining-version min)\b//g }" \
        -e 's/@backDeployed\([^)]*\)|@available\(macOS [^)]*\*\)//g' \
        "$swift/lib/swift/linux/$name.swiftmodule"/x86_64-*-gnu.swiftinterface >"$interface"
    "$prefix/bin/frontend" -compile-module-from-interface "$interface" -module-name "$name" \
        -target $intel -parse-stdlib -disable-availability-checking -suppress-warnings \
        -o "$built/x86_64-apple-macos.swiftmodule"
    # Nothing in it but the triple depends on the processor, and these two have one length.
    LC_ALL=C sed "s/$intel/$arm/g" "$built/x86_64-apple-macos.swiftmodule" >"$built/arm64-apple-macos.swiftmodule"
}

# The standard library's parser of regular expressions is the corpus's Swift program.
unpack_regex_parser() {
    "$apt" trixie amd64 "$downloads/source" source --download-only "swiftlang=$version" >/dev/null
    tar --extract --file "$downloads"/source/*.orig.tar.xz --directory "$downloads" \
        --wildcards '*/swift-experimental-string-processing/Sources/_RegexParser'
    mv "$downloads"/*/swift-experimental-string-processing/Sources/_RegexParser "$prefix/regex-parser"
}

rm -rf "$prefix"
mkdir -p "$prefix"
unpack_regex_parser &
unpack amd64 "$prefix" install --download-only --no-install-recommends --yes "swiftlang=$version"
unpack arm64 "$prefix/arm64" download "libswiftlang=$version" libc6 libstdc++6 libgcc-s1
write_commands
compile_module Swift
compile_module _Concurrency
wait $!
