#!/bin/sh
# Runs a command beside a PostgreSQL server of its own, which listens only on a socket in a new private directory.
# DATABASE_URL and the PG variables name it, and its programs are on the PATH. With no PostgreSQL the status is 77.
# Usage: with-postgres.sh COMMAND...
set -eu
initdb=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -V | tail -n 1)
[ -x "$initdb" ] || initdb=$(command -v initdb) || {
    echo 'skipped: no PostgreSQL server is installed' >&2
    exit 77
}
PATH=$(dirname "$initdb"):$PATH
for variable in $(env | sed -n 's/^\(PG[A-Z_]*\)=.*/\1/p'); do unset "$variable"; done

# A socket's path may have only 107 bytes, so TMPDIR will not do.
home=$(mktemp -d /tmp/tftrun-postgres.XXXXXX)
as_owner() {
    if [ "$(id -u)" -eq 0 ]; then
        # The server refuses to run as root.
        env -C "$home" setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    else
        "$@"
    fi
}
stop() {
    as_owner pg_ctl --pgdata "$home/data" --mode immediate --silent stop || true
    rm -rf "$home"
}
trap stop EXIT
trap 'exit 130' INT TERM HUP
[ "$(id -u)" -ne 0 ] || chown nobody "$home"

export PGHOST="$home" PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
export DATABASE_URL="postgresql://postgres@/postgres?host=$home"
as_owner initdb --pgdata "$home/data" --username postgres --encoding UTF8 --locale C --auth trust --no-sync >/dev/null
printf 'local all postgres trust\nlocal all all scram-sha-256\n' >"$home/data/pg_hba.conf"
as_owner pg_ctl --pgdata "$home/data" --log "$home/log" --silent --wait \
    --options "-c listen_addresses= -c unix_socket_directories=$home" start || {
    cat "$home/log" >&2
    exit 1
}
"$@"
