#!/bin/sh
# Holds the library's ABI to the stored releases in tests/abi, or stores a release there.
# Usage: abi.sh compare [SOURCE_DIRECTORY]
#        abi.sh store [SOURCE_DIRECTORY]     at a release that has raised the ABI's minor version
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
source=$(realpath "${2:-$root}")
stored=$root/tests/abi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

compile() {
    (cd "$source" && ${CC:-cc} -std=gnu17 -g -fPIC -fvisibility=hidden -fdebug-prefix-map="$source"=. -D_GNU_SOURCE \
        -DTFT_VERSION_TEXT='""' -DTFT_GRAPHS_FROM_LIBRARY='""' -Icore/include "$@")
}

# abidiff sees only what an exported symbol reaches, which leaves out contracts, dialects and flags. This prints C that
# exports a pointer to each struct and enum of the headers below INCLUDE_DIRECTORY, and the value of each enumerator.
print_probe() {
    headers=$(cd "$1" && find tftrun -name '*.h' | sort)
    # shellcheck disable=SC2086
    printf '#include <%s>\n' $headers | tee "$work/headers.c"
    ${CC:-cc} -E -P -D_GNU_SOURCE -I"$1" "$work/headers.c" | tr '\n' ' ' >"$work/declarations"
    grep -oE '(struct|enum) tft_[a-z0-9_]+ \{' "$work/declarations" |
        awk '{ print "TFT_API " $1 " " $2 " *probe_" $2 " = 0;" }'
    echo 'TFT_API enum probe_constants {'
    grep -oE '\<TFT_[A-Z0-9_]+' "$work/declarations" | grep -v '_COUNT$' | sort -u | sed 's/.*/    probe_& = &,/'
    echo '} probe_constants = 0;'
}

# describe INCLUDE_DIRECTORY   The source's library, as far as a release with those headers knows it.
describe() {
    print_probe "$1" >"$work/probe.c"
    compile -shared -fdebug-prefix-map="$work"=. "$work/probe.c" "$work/core.o" -o "$work/libtftrun.so"
    abidw --drop-undefined-syms --no-corpus-path --no-comp-dir-path --no-architecture --short-locs "$work/libtftrun.so"
}

# A struct that holds its size may gain fields. Whatever else abidiff reports is printed, and is a break.
print_breaks() {
    awk -F "'" 'NR == FNR { if (/<class-decl/) name = $2; if (/<var-decl name=.struct_size/) grows["struct " name] = 1; next }
        /^$/ || /summary: / { next }
        /^.struct .* changed:$/ { heading = $0; sub(/ at .*/, "", $2); may_grow = $2 in grows; inserting = 0; next }
        /^[^ ]/ { may_grow = 0; heading = "" }
        may_grow && /^  type size (changed from|hasn.t changed)/ { next }
        /^  [^ ]/ { inserting = /^  [0-9]+ data member insertions?:$/ }
        may_grow && inserting { next }
        { if (heading) print heading; heading = ""; print }' "$1" "$2"
}

compare_with() {
    mkdir "$work/release"
    tar --extract --file "$1/sources.tar.gz" --directory "$work/release"
    gzip --decompress --stdout "$1/libtftrun.abi.gz" >"$work/old.abi"
    describe "$work/release/core/include" >"$work/new.abi"
    rm -r "$work/release"
    status=0
    abidiff --leaf-changes-only --no-added-syms --no-default-suppression "$work/old.abi" "$work/new.abi" >"$work/report" ||
        status=$?
    # The two low bits stand for a failure of abidiff itself.
    [ $((status & 3)) -eq 0 ] || exit 1
    print_breaks "$work/old.abi" "$work/report" >"$work/breaks"
    if [ -s "$work/breaks" ]; then
        echo "These changes break what was built against ABI $(basename "$1"):"
        cat "$work/breaks"
        exit 1
    fi
    echo "ABI $(basename "$1") is kept."
}

store() {
    release=$stored/$(sed -n 's/^#define TFT_ABI_M[AI][JN]OR //p' "$source/core/include/tftrun/plugin.h" | paste -sd .)
    describe "$source/core/include" >"$work/libtftrun.abi"
    mkdir "$release"
    gzip --best --no-name --stdout "$work/libtftrun.abi" >"$release/libtftrun.abi.gz"
    tar --create --gzip --sort=name --owner=0 --group=0 --file "$release/sources.tar.gz" --directory "$source" \
        core/include examples/backend examples/operator
}

case ${1:-} in
compare | store) ;;
*) echo 'Usage: abi.sh compare|store [SOURCE_DIRECTORY]' >&2 && exit 2 ;;
esac
# Only the probe describes structs, so the private ones stay opaque.
compile -r -femit-struct-debug-detailed=none "$source"/core/src/*.c -o "$work/core.o"
if [ "$1" = store ]; then
    store
else
    for release in "$stored"/*/; do compare_with "$release"; done
fi
