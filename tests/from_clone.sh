#!/bin/sh
# What a user does: clones the latest commit, builds, installs, and keeps nothing but the prefix, which then moves.
# Every shipped graph must run from it, and each plugin must build alone against it.
# It needs PostgreSQL, and root to become nobody. Arguments go to CMake: with an earlier build's, ccache saves the compiling.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d /tmp/tftrun-clone.XXXXXX)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
prefix="$work/moved here"

quietly() {
    "$@" >"$work/said" 2>&1 && return
    cat "$work/said"
    exit 1
}

# What matters is that it compiles and links, which is much quicker with no optimising.
build_alone() {
    quietly cmake -S "alone/$1" -B "alone/$1/build" -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_C_COMPILER_LAUNCHER="$work/unoptimised"
    quietly cmake --build "alone/$1/build" --parallel "$(nproc)"
    quietly cmake --install "alone/$1/build" --prefix "$prefix"
}

git clone --quiet "file://$root" clone
quietly cmake -S clone -B clone/build "$@"
quietly env CCACHE_BASEDIR="$work/clone" cmake --build clone/build --parallel "$(nproc)"
quietly cmake --install clone/build --prefix first --strip
mkdir alone
cp -r clone/plugins/*/ clone/backends/*/ alone
rm -rf clone
mv first "$prefix"

kilobytes=$(du --summarize --apparent-size --block-size=1000 "$prefix" | cut -f1)
echo "The installed tree has $kilobytes kB."
[ "$kilobytes" -lt 10000 ]

mkdir --mode 555 home
install --directory --owner nobody elsewhere
cp "$root/tests/every_graph.sh" .
cp "$root/tools/with-postgres.sh" .
env --ignore-environment --chdir elsewhere PATH=/usr/bin:/bin HOME="$work/home" \
    setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups ../with-postgres.sh ../every_graph.sh "$prefix" database

printf '#!/bin/sh\nexec "$@" -O0\n' >unoptimised
chmod +x unoptimised
"$prefix/bin/tftrun" ops >operators
plugins=$(awk '$1 == "plugin" { print $2 }' "$prefix"/lib*/tftrun-1/packages.txt)
find "$prefix"/lib*/tftrun-1 -name '*.so' -delete
for plugin in $plugins; do build_alone "$plugin"; done
"$prefix/bin/tftrun" ops | cmp - operators
quietly "$prefix/bin/tftrun" doctor
if grep 'not installed; it is in' said; then exit 1; fi
echo "$(echo "$plugins" | wc -l) plugins and backends were built alone."
