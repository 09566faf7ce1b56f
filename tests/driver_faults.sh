#!/bin/sh
# Training on the stand-in driver: an old driver, failures that have a known cause, too little memory, and a bad cache.
# Usage: driver_faults.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
write_small_training

# train [VARIABLE=VALUE ...]
train() {
    rm -f metrics.json
    emulated EMULATED_COMPUTE=61 TFTRUN_BACKEND=cuda_sm52 "$@" "$tftrun" line.yaml --no-autotune --profile-memory
}

same_result() {
    grep -qF -- "$loss" metrics.json || fail "$1 changed the result"
}

expect 0 'step 5/5' train
loss=$(grep '"training_loss"' metrics.json) || fail 'there is no loss in metrics.json'

cp "$emulator/libemulated_nvrtc.so" libnvrtc.so.11.2
expect 0 'step 5/5' train LD_LIBRARY_PATH="$emulator/11.4" EMULATED_DRIVER=11040 TFTRUN_NVRTC=./libnvrtc.so.11.2 TFTRUN_CACHE_DIR=old_cache
same_result 'a driver of CUDA 11.4'

expect 0 'no mixed precision here, so training runs in fp32' \
    emulated EMULATED_COMPUTE=61 "$tftrun" line.yaml precision=mixed --no-autotune --profile-memory
same_result 'precision=mixed'


expect 0 'cuda_sm52 is not used: cuDevicePrimaryCtxRetain failed' \
    emulated EMULATED_COMPUTE=61 EMULATED_FAIL=cuDevicePrimaryCtxRetain "$tftrun" line.yaml
also 'backend cpu_openblas'
expect 1 "the display's watchdog stopped a kernel" train EMULATED_FAIL=cuStreamSynchronize:702:6
expect 1 'for Emulated card, compute 6.1, NVRTC 12.' train EMULATED_FAIL=cuModuleLoadData:209
also 'the driver does not accept what this NVRTC made'
expect 1 'bytes free; lower the parameter batch' train EMULATED_FAIL=cuGraphInstantiateWithFlags:2
expect 1 'are free; lower the parameter batch' emulated EMULATED_MEMORY=1000000 "$tftrun" line.yaml batch=1000000
grep -qE 'out of memory: [0-9]{8} bytes \([0-9.]+ MB\) are needed, and 99[0-9]{4} bytes \(1.0 MB\) are free' said ||
    fail 'the bytes are not given'

# With one multiprocessor and 40 ms a block, most of these launches would take seconds.
wide() {
    emulated EMULATED_COMPUTE=61 EMULATED_MULTIPROCESSORS=1 "$@" "$tftrun" line.yaml batch=12000 --no-autotune --log debug
}
expect 0 'step 5/5' wide
never slices
loss=$(grep '"training_loss"' metrics.json)
expect 0 'runs in slices' wide EMULATED_WATCHDOG=40
same_result 'a watchdog'

# trial CACHE. Its one kernel is quick to compile.
trial() {
    emulated TFTRUN_CACHE_DIR="$1" "$tftrun" check only=known_sum --kernel baseline --log debug
}
for writer in 1 2 3; do trial cache >"writer$writer" 2>&1 & done
wait
cat writer? >said
[ "$(grep -c '0 failed, 0 unsupported' said)" -eq 3 ] || fail 'a run failed beside others'
expect 0 '0 failed' trial cache
never compiling
kernel=$(find cache/kernels -type f)
[ -f "$kernel" ] || fail 'the cache holds more than the one kernel'
printf 'damage' | dd of="$kernel" bs=1 seek=200 conv=notrunc 2>/dev/null
expect 0 'compiling 1 kernels' trial cache
expect 0 '0 failed' trial cache
never compiling
truncate --size 3 "$kernel"
expect 0 'compiling 1 kernels' trial cache
rm "$kernel"
mkdir "$kernel"
expect 0 'compiling 1 kernels' trial cache
expect 0 '0 failed' trial line.yaml/cache
expect 0 'warning  cache   cannot create' emulated TFTRUN_CACHE_DIR=line.yaml/cache CUDA_VISIBLE_DEVICES= "$tftrun" doctor

finish
