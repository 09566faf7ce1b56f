#!/bin/sh
# An answer that ends within a TLS record larger than libpq's buffer must not be waited for without end.
# Usage: tools/with-postgres.sh postgres_tls.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
command -v openssl >/dev/null || exit 77

succeed openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key -out certificate
# Where an answer ends in that buffer depends on its size and on the release of libpq. With 15, seven rows do it.
for rows in $(seq 3 13); do
    succeed python3 "$tests/tls_relay.py" certificate key \
        timeout 20 "$tftrun" convert.yaml "data=postgres:SELECT repeat('x', 7000) AS x FROM generate_series(1, $rows)" out=read.csv
    [ "$(wc -l <read.csv)" -eq $((rows + 1)) ] || fail "not all of $rows rows have come"
done

finish
