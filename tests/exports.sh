#!/bin/sh
# The library exports just what the public headers declare, and a plugin just its entry.
# Usage: exports.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

# The sanitizers and some linkers add names of their own, which start with an underscore.
exported() {
    nm --dynamic --defined-only "$1" | awk '$3 !~ /^_/ { print $3 }' | sort
}

# A declaration may go on for several lines, and its name stands before the first parenthesis that is no attribute's.
find "$tests/../core/include" -name '*.h' -exec grep -hv '^#' {} + | tr '\n' ' ' |
    sed 's/__attribute__(([a-z_]*))//g' | grep -o 'TFT_API [^(;=]*(' | sed 's/.*[ *]//; s/($//' | sort >declared
exported "$build"/lib*/libtftrun.so >library
same declared library
grep -q '^tft_run_graph$' library || fail 'no symbols were read'

for plugin in "$build"/lib*/tftrun-1/*.so "$build"/lib*/tftrun-1/*/*.so; do
    [ -e "$plugin" ] || continue
    exported "$plugin" >"$(basename "$plugin").symbols"
    holds "$(basename "$plugin").symbols" tft_plugin_entry
done

finish
