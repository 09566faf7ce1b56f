#!/bin/sh
# Installs what is missing, builds, and runs forecast.yaml with the given parameters.
set -eu
root=$(dirname "$0")
"$root/tools/build.sh" >&2
exec "$root/build/bin/tftrun" forecast.yaml "$@"
