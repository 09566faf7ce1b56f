#!/bin/sh
# Two and three ranks write the very features that one process does.
# shellcheck source=tests/launch.sh
. "$(dirname "$0")/launch.sh"

# Series of very uneven length, interleaved.
awk 'BEGIN {
    srand(1)
    print "id,t,x,y"
    for (t = 0; t < 400; t++)
        for (id = 0; id < 23; id++)
            if (t < (id % 5 ? 3 * id : 400)) print "s" id "," 60 * t "," rand() "," (rand() < 0.2 ? "" : 30 * rand())
}' >data.csv

# alike RANKS FILE ARGUMENT...
alike() {
    count=$1
    file=$2
    shift 2
    expect 0 backend "$tftrun" features.yaml data=data.csv id=id time=t out="one_$file" "$@"
    expect 0 "$count ranks" ranks "$count" features.yaml data=data.csv id=id time=t out="$file" "$@"
    cmp "one_$file" "$file" || fail "$count ranks wrote another $file"
}

alike 3 series.csv
alike 2 windows.csv window=1h stride=20min set=greenhouse temperature=y par=x batch_mb=0.05
# Batches of one segment leave ranks with nothing.
alike 3 series.npy batch_mb=0
if "$tftrun" convert.yaml out=probe.parquet >said 2>&1; then
    alike 2 windows.parquet window=2h set=minimal
else
    echo 'Parquet is left out, as DuckDB is missing'
fi

# The ranks really share the work, and need not have the same threads.
set -- features.yaml data=data.csv id=id time=t out=shared.csv --log debug
expect 0 '2 ranks' mpirun -n 1 "$tftrun" "$@" --threads 1 : -n 1 "$tftrun" "$@" --threads 3
also 'features: 11 of 23 segments'
cmp one_series.csv shared.csv || fail 'ranks with different threads wrote other features'

# The check at the start does not look into folders.
mkdir -p first/logs second/logs
cp data.csv first/logs
sed '2000s/,0\./,1./' data.csv >second/logs/data.csv
set -- features.yaml data=logs id=id time=t out=result/features.csv
expect 2 'differ in the rows to compute features of' mpirun -n 1 -wdir first "$tftrun" "$@" : -n 1 -wdir second "$tftrun" "$@"
nothing_in first/result

finish
