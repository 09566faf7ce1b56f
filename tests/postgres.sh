# shellcheck shell=sh
# What the tests of PostgreSQL share, after expect.sh. They run under tools/with-postgres.sh.
case ${PGHOST:-} in /tmp/tftrun-postgres.*) ;; *) echo 'run this under tools/with-postgres.sh' && exit 1 ;; esac
unset GPU_BATCH_SIZE

sql() {
    psql --no-psqlrc --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 "$@" || exit 1
}

# answers TEXT QUERY
answers() {
    sql -c "$2" >said
    [ "$(cat said)" = "$1" ] || fail "expected \"$1\" from $2"
}

# until_true QUERY
until_true() {
    for _ in $(seq 1200); do
        [ "$(sql -c "$1")" = t ] && return
        sleep 0.05
    done
    fail "this never came true: $1"
}

# await CONDITION   until it holds for one of tftrun's connections
await() {
    until_true "SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'tftrun' AND $1"
}

await_none() {
    until_true "SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'tftrun'"
}

# tftrun, in a role that has been granted nothing yet.
as_grower() {
    DATABASE_URL="postgresql://grower:open%40sesame@/postgres?host=$PGHOST" "${tftrun:?}" "$@"
}

sql -c "SET password_encryption = 'scram-sha-256'; CREATE ROLE grower LOGIN PASSWORD 'open@sesame'"
