#!/bin/sh
# What is past a limit, or has no end, is refused by name within 1 GB of address space.
# Usage: limits.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"

# refused TEXT ARGUMENT...
refused() {
    words=$1
    shift
    expect 2 "$words" prlimit --as=1000000000 "$tftrun" --threads 1 "$@"
}

# repeated COUNT TEXT
repeated() {
    yes "$2" | head -n "$1" | tr -d '\n'
}

refused 'larger than the limit of 4194304 bytes' /dev/zero
repeated 1000000 '[' >deep.yaml
refused 'nested more than 32 levels' deep.yaml
refused 'nested more than 32 levels' convert.yaml --params deep.yaml
seq -f 'key%g: 1' 100000 >keys.yaml
refused 'more than 4096 keys' keys.yaml
echo 'a0: &a0 [x, x, x, x, x, x, x, x, x]' >aliases.yaml
for i in $(seq 20); do echo "a$i: &a$i [$(repeated 9 "*a$((i - 1)), ")]"; done >>aliases.yaml
refused 'more than 250000 parts' aliases.yaml

repeated 40000000 x >line.csv
refused 'longer than the limit of 16777216 bytes' convert.yaml data=line.csv
gzip -1 <line.csv >piece.gz
for _ in $(seq 100); do cat piece.gz; done >line.csv.gz
refused 'longer than the limit of 16777216 bytes' convert.yaml data=line.csv.gz
{ printf 'a,b\n1,"' && yes | head -c 40000000; } >quote.csv
refused 'quote' convert.yaml data=quote.csv
repeated 1000000 a, >wide.csv
refused 'more than the limit of 100000 columns' convert.yaml data=wide.csv

# npy SHAPE
npy() {
    printf '\223NUMPY\1\0\166\0%-117s\n' "{'descr': '<f8', 'fortran_order': False, 'shape': ($1)}" >array.npy
}
npy '1,1,1,1,1,1,1,1,1'
refused 'more than the limit of 8 axes' convert.yaml data=array.npy
npy '1000000000, 1000'
refused 'cut short' convert.yaml data=array.npy

refused 'not a tftrun model' predict.yaml model=/dev/zero
cp "$tests/fixtures/model_format_1.safetensors" large.safetensors
truncate --size 17G large.safetensors
refused 'larger than the limit of 17179869184 bytes' predict.yaml model=large.safetensors

refused '100000' forecast.yaml horizon=1000000000
printf 't,y\n1,1\n2,2\n3,3\n4,1\n4000000000000,2\n' >gap.csv
refused 'gap.csv' forecast.yaml data=gap.csv time=t target=y horizon=1
refused '100000' monte_carlo.yaml steps=1000000000

# Under a cap that leaves OpenBLAS no room for a buffer, or for just one, a run must still end.
capped() {
    megabytes=$1
    shift
    timeout --signal KILL 60 prlimit --as="${megabytes}000000" "$tftrun" --threads 3 "$@"
}
for megabytes in 150 380; do
    expect 0 ' 0 failed' capped $megabytes check only=lstm_256
done
if "$tftrun" doctor | grep -q '^ok  *libsvm'; then
    expect 1 'out of memory' capped 150 quantum_svm.yaml "train=$tests/fixtures/seeds_train.csv" label=kind exclude=id qubits=2
fi

finish
