#!/bin/sh
# Builds the Debian packages, the RPMs and the tarball from the files that git tracks, as they are now.
# It runs on Debian or Ubuntu, and installs what it lacks.
# Usage: build.sh [DIRECTORY [KIND...]]   by default into build/packages, and the kinds deb, rpm and tarball
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
out=$(realpath --canonicalize-missing "${1:-$root/build/packages}")
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- deb rpm tarball
version=$(sed -n 's/^project(tftrun VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")
source=tftrun-$version
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

check_versions() {
    debian=$(dpkg-parsechangelog --file "$root/packaging/debian/changelog" --show-field Version)
    rpm=$(sed -n 's/^Version: *//p' "$root/packaging/rpm/tftrun.spec")
    [ "$debian" = "$version" ] && [ "$rpm" = "$version" ] && return
    echo "The version is $version, but the Debian changelog has $debian and the RPM spec $rpm." >&2
    exit 1
}

# Each kind is built from a fresh copy, in one place and with Debian's flags, so that ccache compiles only once.
unpack() {
    cd "$work"
    rm -rf "$source"
    tar --extract --file "$out/$source.tar.gz"
    cd "$source"
    cflags="$(build_flags CFLAGS) $(build_flags CPPFLAGS)"
    ldflags=$(build_flags LDFLAGS)
}

build_flags() {
    DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get "$1"
}

build_deb() {
    "$root/tools/install-packages.sh" debhelper libopenblas0
    cp -r packaging/debian .
    dpkg-buildpackage --build=binary --no-sign
    mkdir -p "$out/debug"
    find "$work" -maxdepth 1 -name '*-dbgsym_*' -exec mv {} "$out/debug" \;
    mv "$work"/*.deb "$out"
}

# rpm's database knows nothing of what dpkg has installed, so it cannot check the build's needs.
build_rpm() {
    "$root/tools/install-packages.sh" rpm
    cd "$work"
    rpmbuild -bb --nodeps "$root/packaging/rpm/tftrun.spec" \
        --define "_topdir $work/rpm" --define "_dbpath $work/rpm/database" --define "_sourcedir $out" \
        --define "_builddir $work" --define "optflags $cflags" --define "build_ldflags $ldflags" \
        --define '__brp_strip %{_rpmconfigdir}/brp-strip %{__strip} && find %{buildroot} -name "*.so*" -type f -exec strip {} +'
    mv "$work"/rpm/RPMS/*/*.rpm "$out"
}

build_tarball() {
    "$root/tools/install-packages.sh" patchelf xz-utils libopenblas0-pthread libsvm3
    CFLAGS=$cflags LDFLAGS=$ldflags cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_INSTALL_LIBDIR=lib
    cmake --build build
    packaging/tarball.sh build "$out/$source-linux-$(uname -m).tar.xz"
}

for kind in "$@"; do
    case $kind in
    deb | rpm | tarball) ;;
    *) echo "There is no kind \"$kind\"; the kinds are deb, rpm and tarball." >&2 && exit 2 ;;
    esac
done
"$root/tools/install-packages.sh" build-essential ccache cmake git ninja-build pkg-config \
    libjansson-dev libopenmpi-dev libpq-dev libyaml-dev zlib1g-dev
check_versions
mkdir -p "$out"
git -C "$root" ls-files -z | tar --create --gzip --file "$out/$source.tar.gz" --transform "s|^|$source/|S" \
    --owner=0 --group=0 --directory "$root" --null --files-from -
export CMAKE_C_COMPILER_LAUNCHER="${CMAKE_C_COMPILER_LAUNCHER:-ccache}" CCACHE_BASEDIR="$work/$source" CCACHE_NOHASHDIR=1
export CCACHE_DIR="${CCACHE_DIR:-$root/build/ccache}" CCACHE_SLOPPINESS=locale
for kind in "$@"; do
    unpack
    "build_$kind"
done
ls -l "$out"
