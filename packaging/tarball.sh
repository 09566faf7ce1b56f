#!/bin/sh
# Makes the relocatable tarball from a finished build, with this Debian or Ubuntu system's libraries inside.
# Usage: tarball.sh BUILD_DIRECTORY FILE.tar.xz   The archive's one directory is named after the file.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$1
archive=$2
name=$(basename "$archive" .tar.xz)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/$name
plugins=$prefix/lib/tftrun-1
bundled=$prefix/lib/tftrun-bundled
licences=$prefix/share/doc/tftrun/licences

needed_by() {
    patchelf --print-needed "$1"
}

# Every system has these, and an older copy than its own would break the libraries that tftrun opens later.
is_left_to_the_system() {
    case $1 in
    ld-linux* | libc.so.* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.* | libgcc_s.so.* | libstdc++.so.*) true ;;
    *) false ;;
    esac
}

# bundle SONAME, and what it needs. The parentheses keep its variables apart from its caller's.
bundle() (
    if is_left_to_the_system "$1" || [ -e "$bundled/$1" ] || [ -e "$prefix/lib/$1" ]; then exit 0; fi
    file=$(realpath "$(cc -print-file-name="$1")")
    cp "$file" "$bundled/$1"
    owner=$(dpkg-query --search "$file" 2>/dev/null || dpkg-query --search "${file#/usr}")
    package=${owner%%:*}
    cp "/usr/share/doc/$package/copyright" "$licences/$package.txt"
    dpkg-query --show --showformat "$1: \${Package} \${Version}, from the source package \${source:Package}\n" \
        "${owner%%: *}" >>"$licences/bundled.txt"
    for needed in $(needed_by "$file"); do bundle "$needed"; done
    # shellcheck disable=SC2016
    patchelf --set-rpath '$ORIGIN' "$bundled/$1"
)

# Makes FILE find libtftrun and the bundled libraries from wherever the tree is.
relocate() {
    library=$(realpath --relative-to="$(dirname "$1")" "$prefix/lib")
    patchelf --set-rpath "\$ORIGIN/$library:\$ORIGIN/$library/tftrun-bundled" "$1"
}

cmake --install "$build" --prefix "$prefix" --strip >/dev/null
mkdir -p "$bundled" "$licences"
cp "$root/LICENSE" "$licences/tftrun.txt"
for file in "$prefix/bin/tftrun" "$(realpath "$prefix/lib/libtftrun.so")" "$plugins"/*.so; do
    for needed in $(needed_by "$file"); do bundle "$needed"; done
    relocate "$file"
done
# These are opened at run time.
bundle libopenblas.so.0
bundle libsvm.so.3

# Debian's copyright files refer to these, and do not repeat them.
grep -ho '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' "$licences"/*.txt | sort -u | xargs cp --target-directory "$licences"

# MPI must be the cluster's own. Where there is none, the plugin would be refused, so it waits to be asked for.
if [ -d "$plugins/ranks" ]; then
    mkdir "$plugins/optional"
    mv "$plugins/ranks" "$plugins/optional"
    relocate "$plugins/optional/ranks/mpi.so"
    sed -i 's| ranks/mpi.so | optional/ranks/mpi.so |' "$plugins/packages.txt"
fi

XZ_OPT=${XZ_OPT:--T0} tar --create --xz --sort=name --owner=0 --group=0 --numeric-owner --file "$archive" -C "$work" "$name"
