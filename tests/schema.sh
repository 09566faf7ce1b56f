#!/bin/sh
# A graph in JSON runs; and, under another's validator, the schema takes the shipped graphs and refuses wrong ones.
# Usage: schema.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

# As JSON's writers make it: tabs, escapes, a pair of surrogates, and no space after a colon.
printf 'a,b\n1,2\n' >'é😀.csv'
printf '{\n\t"version":1,\n\t"nodes":{\n\t\t"table":{"op":"read_table","path":".\\/\\u00e9\\ud83d\\ude00.csv","query":null},\n' >copy.json
printf '\t\t"saved":{"op":"write_table","in":["table"],"path":"copy.csv"}\n\t}\n}\n' >>copy.json
succeed "$tftrun" copy.json
holds copy.csv a,b 1,2

if ! /usr/bin/python3 -c 'import jsonschema, yaml' 2>/dev/null; then
    finish || exit 1
    echo 'skipped: python3-jsonschema and python3-yaml are not installed'
    exit 77
fi
succeed /usr/bin/python3 "$tests/check_schema.py" "$tftrun" "$build/share/tftrun/graph.schema.json" "$tests/../configs"

finish
