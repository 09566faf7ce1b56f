#!/bin/sh
# Plugins that must be refused, places that must not be searched, and wrong kernels that tftrun check must catch.
# Usage: loading.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
write_small_training
faulty=$build/tests/faulty
good=$(find "$build" -path '*/tftrun-1/cuda_sm52.so')

mkdir bad bad/folder.so
cp "$faulty/no_entry.so" "$faulty/newer_minor.so" "$faulty/failing.so" "$faulty"/crashing*.so "$faulty/missing_symbol.so" bad
cp "$build/tests/plugins/test_wrong_abi.so" bad
echo 'not a library' >bad/text.so
: >bad/empty.so
mkfifo bad/pipe.so
ln -s nowhere bad/dangling.so
head -c 20000 "$good" >bad/short.so
cp bad/short.so bad/unwritten.so
truncate --reference "$good" bad/unwritten.so
cp "$good" bad/overwritten.so
tr '\0' '\125' </dev/zero | dd of=bad/overwritten.so bs=1024 seek=1 count=12 iflag=fullblock conv=notrunc 2>/dev/null

expect 0 'step 5/5' env TFTRUN_PLUGIN_PATH=bad "$tftrun" line.yaml
while read -r refusal; do also "refused bad/$refusal"; done <<'END'
no_entry.so: it has no symbol tft_plugin_entry
newer_minor.so: it was built for ABI 1.99, and this tftrun has ABI 1.
test_wrong_abi.so: it was built for ABI 2.0
failing.so: it misses its licence
crashing.so: loading or unloading it crashes
crashing_at_exit.so: loading or unloading it crashes
missing_symbol.so: undefined symbol: tft_function_of_the_future
text.so: it is not a shared library
empty.so: it is not a shared library
pipe.so: it is not a regular file
folder.so: it is not a regular file
dangling.so: No such file
short.so: it is damaged or was cut short
unwritten.so: it is damaged or was cut short
overwritten.so:
END
expect 2 'unknown operator "faulty_double"' env TFTRUN_PLUGIN_PATH=bad "$tftrun" ops faulty_double
expect 1 'backend short: bad/short.so was refused: it is damaged' env TFTRUN_PLUGIN_PATH=bad "$tftrun" line.yaml --backend short
mkdir twin
cp "$good" twin
expect 1 'problem  plugin  bad/text.so is refused: it is not' \
    emulated CUDA_VISIBLE_DEVICES= TFTRUN_PLUGIN_PATH=bad:twin:lost "$tftrun" doctor
also 'cuda_sm52.so is skipped: twin/cuda_sm52.so came first'
also 'lost is skipped: No such file'
also 'doctor found 15 problems'

cp bad/text.so .
for path in '' : :twin twin:: ; do
    expect 0 'tftrun 0.' env TFTRUN_PLUGIN_PATH="$path" "$tftrun" --version
    never text.so
done
expect 0 'refused ./text.so' env TFTRUN_PLUGIN_PATH=. "$tftrun" --version

# The loader too takes an empty or relative entry of a RUNPATH for the working directory.
cmake --install "$build" --prefix installed >said 2>&1 || fail installing
find "$build/bin" "$(dirname "$good")/.." "$build/tests/emulator" installed -type f \( -name '*.so*' -o -path '*/bin/tftrun' \) |
    while read -r file; do readelf --dynamic "$file" | sed -n "s|.*Library r[a-z]*path: \[\(.*\)\]|:\1: $file|p"; done >said
also 'installed/bin/tftrun'
! grep -E ':[^/$ ]' said || fail 'a RUNPATH leads to the working directory'
for library in libc.so.6 libm.so.6 libyaml-0.so.2 libcuda.so.1 libnvrtc.so.12 libopenblas.so.0; do : >$library; done
expect 0 'step 5/5' "$tftrun" line.yaml
expect 0 'step 5/5' installed/bin/tftrun line.yaml

mkdir kernel gradient
cp "$faulty/wrong_kernel.so" kernel
cp "$faulty/wrong_gradient.so" gradient
expect 0 'cpu_openblas: 12 passed, 0 failed, 0 unsupported' "$tftrun" check only=known_ --cpu-vectors avx2
expect 1 'failed      faulty_double            training: the value of y: the error is' env TFTRUN_PLUGIN_PATH=kernel "$tftrun" check only=faulty
expect 1 '"outcome": "failed"' env TFTRUN_PLUGIN_PATH=kernel "$tftrun" check only=faulty --json
expect 1 'slopes: tiled kernels: the gradient of x gives the slope' env TFTRUN_PLUGIN_PATH=gradient "$tftrun" check only=faulty
also 'passed      faulty_double            inference'
expect 1 'cuda_sm75plus has no kernel for faulty_double' emulated TFTRUN_PLUGIN_PATH=kernel "$tftrun" check only=faulty
also 'cuda_sm75plus: 0 passed, 0 failed, 5 unsupported'
expect 2 'no case has "nothing" in its name' "$tftrun" check only=nothing
expect 2 'takes only=TEXT and sizes=small|all' "$tftrun" check size=small
expect 2 'the known ones are' "$tftrun" check gpu

expect 0 'pinball' env TFTRUN_KERNEL=tiled "$tftrun" plan line.yaml
expect 0 'Each run' env TFTRUN_KERNEL=baseline "$tftrun" plan line.yaml
never pinball
expect 2 'TFTRUN_KERNEL' env TFTRUN_KERNEL=fast "$tftrun" plan line.yaml

finish
