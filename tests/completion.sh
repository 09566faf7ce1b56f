#!/bin/sh
# What the command offers to the shells, what bash makes of it, and the man pages.
# Usage: completion.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

# offers LINE CANDIDATE...   when Tab is pressed in bash at the end of LINE
offers() {
    PATH=$build/bin:$PATH COMP_LINE=$1 COMP_POINT=${#1} bash -c \
        '. "$0"; COMP_WORDBREAKS=" =:"; _tftrun; printf "%s\n" "${COMPREPLY[@]}" | LC_ALL=C sort' \
        "$tests/../packaging/completion/tftrun.bash" >offered
    shift
    holds offered "$@"
}

mkdir 'my graphs'
touch sales.csv salt.yaml
cat >'my graphs/own.json' <<'END'
{"version": 1, "nodes": {"table": {"op": "read_table", "path": "$source"}},
 "params": {"source": {"type": "path"}, "mode": {"type": "string", "choices": ["fast", "fair", "slow"]}, "more": {"type": "bool"}}}
END

offers 'tftrun forec' forecast.yaml
offers 'tftrun sal' salt.yaml
offers 'tftrun doc' doctor
offers 'tftrun forecast.yaml hori' horizon=
offers 'tftrun plan forecast.yaml --threads 2 separ' separator=
offers 'tftrun forecast.yaml data=sal' sales.csv salt.yaml
offers 'tftrun my\ graphs/own.json ' mode= more= source=
offers 'tftrun "my graphs/own.json" mode=slow mo' more=
offers "tftrun 'my graphs/own.json' mode=fa" fair fast
offers "tftrun 'my graphs/own.json' more=" false true
offers 'tftrun salt.yaml ' ''
offers 'tftrun forecast.yaml --kern' --kernel
offers 'tftrun forecast.yaml --kernel ' baseline tiled
offers 'tftrun forecast.yaml --backend=cu' cuda_sm52 cuda_sm75plus
offers 'tftrun forecast.yaml --no-host' --no-host-fallback
offers 'tftrun --params sale' sales.csv
offers 'tftrun ops read_tab' read_table
offers 'tftrun ops fused_' ''
offers 'tftrun check cp' cpu_openblas
offers 'tftrun bench tf' tft

expect 0 "$(printf 'source=\t')" "$tftrun" --complete 'my graphs/own.json' ''

expect 0 '\-\-threads' cat "$build/share/man/man1/tftrun.1"
also TFTRUN_BACKEND
also '\fBpredict.yaml'
never '@OPTIONS@'
expect 0 '.SS read_table' cat "$build/share/man/man5/tftrun-graph.5"
never fused_grn

finish
