#!/bin/sh
# Installs those of the named Debian or Ubuntu packages that are missing, and says so first.
set -eu
if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on, in the hope that these are installed: $*" >&2
    exit 0
fi
for package in "$@"; do
    shift
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || set -- "$@" "$package"
done
[ $# -gt 0 ] || exit 0

echo "These packages are missing, and will now be installed with apt-get: $*" >&2
as_root=
[ "$(id -u)" -eq 0 ] || as_root=sudo
$as_root apt-get update
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"
