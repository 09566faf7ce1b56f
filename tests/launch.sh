# shellcheck shell=sh
# What the tests of several ranks share, in the place of expect.sh. They skip where there is no MPI.
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

if ! command -v mpirun >/dev/null || ! ls "$build"/lib*/tftrun-*/ranks/mpi.so >/dev/null 2>&1; then
    echo 'skipped: Open MPI or the plugin mpi is missing'
    exit 77
fi

# One machine needs no network, and a job that has failed need not linger.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_odls_base_sigkill_timeout=0 HWLOC_COMPONENTS=-gl,-opencl,-pci,-linuxio
# MPI keeps memory to the end.
export ASAN_OPTIONS=detect_leaks=0
# A hang must fail, and not hold up the suite.
export MPIEXEC_TIMEOUT=300

# ranks COUNT ARGUMENT...
ranks() {
    count=$1
    shift
    mpirun -n "$count" "$tftrun" "$@"
}

# near TOLERANCE FIRST SECOND   two CSV files have the same text, and numbers that differ by at most this share
near() {
    awk -F, -v tolerance="$1" '
        function size(x) { return x < 0 ? -x : x }
        NR == FNR { lines[FNR] = $0; count = FNR; next }
        {
            if (split(lines[FNR], cells, ",") != NF) differs = 1
            for (i = 1; i <= NF; i++) {
                if ($i == cells[i]) continue
                if ($i !~ /^-?[0-9.]+(e[-+]?[0-9]+)?$/ || size($i - cells[i]) > tolerance * size(cells[i])) differs = 1
            }
        }
        END { exit differs || FNR != count || count < 2 }' "$2" "$3" || fail "$3 differs from $2"
}

# once TEXT   the latest command said this on exactly one line
once() {
    [ "$(grep -cF -- "$1" said)" -eq 1 ] || fail "expected \"$1\" exactly once"
}

# nothing_in DIRECTORY   it holds no result, whole or in part
nothing_in() {
    left=$(find "$1" -type f ! -name 'checkpoint.*' ! -name log.jsonl ! -name 'events.out.*' 2>/dev/null)
    [ -z "$left" ] || fail "a failed run left $left"
}
