#!/bin/sh
# Tries what build.sh has made, each kind in its own copy of a fresh Debian root with no compiler. It needs root.
# Usage: check.sh [DIRECTORY]   by default build/packages. The root is kept in $TFTRUN_BARE_ROOT, by default build/bare
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
packages=$(realpath "${1:-$root/build/packages}")
bare=${TFTRUN_BARE_ROOT:-$root/build/bare}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trial=$work/root

inside() {
    env --ignore-environment PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive chroot "$trial" "$@"
}

# ld.so needs /proc to know what $ORIGIN means for a program. The mount lasts only as long as the command.
as_nobody() {
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount -t proc proc "$0/proc" && exec chroot --userspec nobody:nogroup "$0" "$@"' "$trial" \
        env --ignore-environment --chdir /tmp/trial PATH=/usr/bin HOME=/nonexistent "$@"
}

apt_get() {
    inside apt-get --yes --no-install-recommends --option Dpkg::Options::=--force-unsafe-io "$@" >"$work/said" 2>&1 && return
    cat "$work/said"
    exit 1
}

start() {
    echo "== $1"
    rm -rf "$trial"
    cp --archive "$bare" "$trial"
    install --directory --owner nobody "$trial/tmp/trial"
    cp "$root/tests/every_graph.sh" "$trial/tmp"
    [ ! -e "$trial/usr/bin/cc" ]
}

list_files() {
    (cd "$trial" && find etc opt usr | sort)
}

check_debs() {
    start 'Debian packages'
    lintian --fail-on error "$packages"/*.deb
    cp "$packages"/*.deb "$trial/tmp"
    list_files >"$work/before"
    # shellcheck disable=SC2046
    apt_get install $(cd "$trial" && printf '/%s\n' tmp/tftrun_*.deb tmp/libtftrun1_*.deb tmp/tftrun-cpu-*.deb)
    as_nobody tftrun forecast.yaml
    [ "$(wc -l <"$trial/tmp/trial/result/forecast.csv")" -gt 1 ]
    as_nobody tftrun quantum_svm.yaml 2>&1 | grep 'install the package tftrun-svm'
    apt_get purge --autoremove libtftrun1
    list_files | diff "$work/before" -

    # shellcheck disable=SC2046
    apt_get install $(cd "$trial" && printf '/%s\n' tmp/*.deb)
    as_nobody /tmp/every_graph.sh /usr
    as_nobody tftrun doctor
    apt_get remove libtftrun1
    if list_files | grep tftrun; then exit 1; fi
}

# Debian's rpm cannot install, so this unpacks them over the libraries that they require.
check_rpms() {
    start RPMs
    apt_get install libjansson4 libopenblas0 libpq5 libsvm3 libyaml-0-2 tzdata
    for package in "$packages"/*.rpm; do
        rpm2cpio "$package" | cpio --extract --make-directories --quiet --directory "$trial"
    done
    echo /usr/lib64 >"$trial/etc/ld.so.conf.d/lib64.conf"
    inside ldconfig
    as_nobody /tmp/every_graph.sh /usr
}

check_tarball() {
    start Tarball
    mkdir "$trial/opt/any place"
    tar --extract --file "$packages"/*.tar.xz --strip-components 1 --directory "$trial/opt/any place"
    as_nobody /tmp/every_graph.sh '/opt/any place'
    as_nobody '/opt/any place/bin/tftrun' doctor
}

"$root/tools/install-packages.sh" cpio debootstrap lintian rpm2cpio
if [ ! -d "$bare" ]; then
    debootstrap --variant=minbase "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$bare.new"
    mv "$bare.new" "$bare"
fi
chroot "$bare" apt-get update
check_debs
check_rpms
check_tarball
echo 'All three kinds work.'
