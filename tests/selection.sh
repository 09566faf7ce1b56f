#!/bin/sh
# The choice of backend, card and NVRTC, and what tftrun and its doctor say when there is none, on the stand-in driver.
# Usage: selection.sh BUILD_DIRECTORY
# shellcheck source=tests/expect.sh
. "$(dirname "$0")/expect.sh"
write_small_training

# install_nvrtc DIRECTORY VERSION. The stand-in takes its version from its name.
install_nvrtc() {
    mkdir -p "$1"
    cp "$emulator/libemulated_nvrtc.so" "$1/libnvrtc.so.$2"
}
install_nvrtc "$work/11" 11.2
install_nvrtc "$work/12" 12
install_nvrtc "$work/13" 13

# machine CARDS NVRTCS [VARIABLE=VALUE ...] COMMAND... Its cache is its own, as these pass for real NVRTCs.
machine() {
    cards=$1
    compilers=$(echo "$2" | sed "s|[0-9][0-9]*|$work/&|g")
    shift 2
    emulated EMULATED_COMPUTE="$cards" TFTRUN_NVRTC="$compilers" TFTRUN_CACHE_DIR="$work/cache" "$@"
}

# The loader stops at a file that it cannot use, so this hides any real driver.
mkdir none
: >none/libcuda.so.1
expect 0 'there is no NVIDIA driver' env LD_LIBRARY_PATH="$work/none" TFTRUN_BACKEND=auto "$tftrun" plan line.yaml --log debug
also 'backend cpu_openblas'
expect 1 'backend cuda_sm52: there is no NVIDIA driver' env LD_LIBRARY_PATH="$work/none" "$tftrun" line.yaml --backend cuda_sm52
also 'libcuda.so.1: file too short'

expect 0 "cuda_sm52 and cuda_sm75plus are not used: $emulator/libcuda.so.1 is the toolkit's stub" \
    machine 89 12 EMULATED_FAIL='*:34' "$tftrun" plan line.yaml
also 'backend cpu_openblas'
expect 1 "problem  driver  $emulator/libcuda.so.1 is the toolkit's stub" machine 89 12 EMULATED_FAIL='*:34' "$tftrun" doctor

expect 0 'no other backend is usable here' machine 89 12 CUDA_VISIBLE_DEVICES= "$tftrun" plan line.yaml
never notice
expect 1 'sees no card (CUDA_VISIBLE_DEVICES is 3)' machine 89 12 CUDA_VISIBLE_DEVICES=3 "$tftrun" line.yaml --backend cuda_sm75plus
expect 0 'note     driver  the driver sees no card (CUDA_VISIBLE_DEVICES is empty)' machine 89 12 CUDA_VISIBLE_DEVICES= "$tftrun" doctor

expect 0 'kernel module differ' machine 89 12 EMULATED_FAIL=cuInit:803 "$tftrun" plan line.yaml
also 'backend cpu_openblas'
expect 1 'fix:    sudo reboot' machine 89 12 EMULATED_FAIL=cuInit:803 "$tftrun" doctor
expect 1 'cuda-compat' machine 89 12 EMULATED_FAIL=cuInit:804 TFTRUN_BACKEND=cuda_sm52 "$tftrun" line.yaml

for card in 5.2 6.1 7.0; do
    number=$(echo $card | tr -d .)
    expect 0 'nvrtc-12 nvidia-cuda-nvrtc-cu12' machine "$number" 13 "$tftrun" plan line.yaml
    also "no NVRTC was found for compute $card under a driver of CUDA 13.0"
    also 'libnvrtc.so.13: 13.0 compiles for 7.5 to 12.1 only'
    also 'backend cpu_openblas'
    never 'cuda_sm75plus is not used'
    expect 1 'nvidia-cuda-nvrtc-cu12' machine "$number" 13 "$tftrun" line.yaml --backend cuda_sm52
    expect 0 "backend cuda_sm52: Emulated card, compute $card, NVRTC 12.9; it scores" machine "$number" 13:11:12 "$tftrun" plan line.yaml
    never notice
done
expect 1 'needs 7.5' machine 61 12 "$tftrun" line.yaml --backend cuda_sm75plus
expect 0 'nvidia-cuda-nvrtc-cu11' machine 35 12 EMULATED_DRIVER=11040 "$tftrun" plan line.yaml
expect 0 'compute 3.7, NVRTC 11.8' machine 37 12:11 EMULATED_DRIVER=11040 "$tftrun" plan line.yaml
expect 0 'it has compute 3.0, and this backend needs 3.5' machine 30 11 "$tftrun" plan line.yaml
expect 0 'backend cuda_sm52: Emulated card, compute 7.2 used as 7.0' machine 72 12 "$tftrun" plan line.yaml

# chosen CARD NVRTCS DRIVER TEXT. The doctor's trial loads a kernel, which the driver refuses unless it fits the card.
chosen() {
    expect 0 "$4" machine "$1" "$2" EMULATED_DRIVER="$3" "$tftrun" doctor
    also 'cuda_sm75plus on device 0 computes the right result'
    also 'a run would use cuda_sm75plus'
}
chosen 75 11:12:13 13000 'NVRTC 13.0 compiles for it as sm_75'
chosen 89 11:12:13 12020 'NVRTC 12.9 compiles for it as sm_89'
chosen 90 11:12 12020 'NVRTC 12.9 compiles for it as sm_90a'
expect 0 '11.8 compiles for it as sm_90' machine 90 11 "$tftrun" doctor
never sm_90a
chosen 120 11:12 12080 'NVRTC 12.9 compiles for it as sm_120'
chosen 140 11:12:13 14000 'NVRTC 13.0 compiles for it as compute_121'
also 'compute 14.0 used as 12.1, PTX from NVRTC 13.0'
expect 0 'compute 12.0 used as 9.0, PTX from NVRTC 11.8' machine 120 11:13 EMULATED_DRIVER=12080 "$tftrun" plan line.yaml
expect 0 'compute 10.7 used as 10.3, NVRTC 13.0' machine 107 11:13 "$tftrun" plan line.yaml
expect 0 '12.9 needs a newer driver' machine 140 12 EMULATED_DRIVER=12080 "$tftrun" plan line.yaml
expect 0 "'nvidia-cuda-nvrtc==14.1.*'" machine 140 lost EMULATED_DRIVER=14010 "$tftrun" plan line.yaml

expect 0 'compute 9.0 used as 5.2, NVRTC 12.9; it was named' machine 90 12 "$tftrun" plan line.yaml --backend cuda_sm52
expect 0 'backend cuda_sm52: Emulated card, compute 9.0 used as 6.1' machine 90 12 "$tftrun" plan line.yaml --cuda-generation 61
expect 2 'the known ones are auto, cpu_openblas, cuda_sm52, cuda_sm75plus' "$tftrun" line.yaml --backend cuda

expect 0 'backend cuda_sm75plus: Emulated card (device 1), compute 8.9' machine 52,89 12:13 "$tftrun" plan line.yaml
also 'it scores 9216 against 3072 for cuda_sm52 and 1 for cpu_openblas'
expect 0 'backend cuda_sm52: Emulated card (device 0), compute 5.2, NVRTC 12.9' machine 52,89 12:13 "$tftrun" plan line.yaml --device 0
expect 0 'backend cuda_sm75plus: Emulated card (device 1), compute 8.9, NVRTC 13.0' machine 52,89 12:13 "$tftrun" plan line.yaml --device 1
expect 0 'backend cuda_sm52: Emulated card (device 1), compute 5.2' machine 52,89 12 CUDA_VISIBLE_DEVICES=1,0 "$tftrun" plan line.yaml --device 1
expect 0 'backend cuda_sm52: Emulated card (device 1), compute 7.0' machine 75,70 12 EMULATED_MULTIPROCESSORS=6,80 "$tftrun" plan line.yaml
expect 2 'the cards are numbered from 0 to 1' machine 52,89 12 "$tftrun" plan line.yaml --device 2
expect 1 'problem  device  0: Emulated card, compute 5.2' machine 52,89 13 "$tftrun" doctor
also 'fix:    unset TFTRUN_NVRTC; python3 -m pip install'
also 'a run would use cuda_sm75plus'
expect 0 '"problems": 0' machine 52,89 12 "$tftrun" doctor --json
also 'cuda_sm52 on device 0 computes the right result'
also 'cuda_sm75plus on device 1 computes the right result'
also '"compute": "8.9"'

# Either backend works without the other.
cmake --install "$build" --prefix alone >said 2>&1 || fail installing
plugins=$(dirname "$(find alone -name cuda_sm52.so)")
mv "$plugins/cuda_sm52.so" .
expect 0 'cuda_sm75plus is not used: device 0, Emulated card: it has compute 6.1' machine 61 12 alone/bin/tftrun plan line.yaml
expect 0 'a run would use cuda_sm75plus' machine 89 12 alone/bin/tftrun doctor --no-autotune
mv cuda_sm52.so "$plugins/cuda_sm75plus.so"
expect 0 'a run would use cuda_sm52' machine 89 12 alone/bin/tftrun doctor --no-autotune

# Each usual place is looked in, whatever characters its root has. A real NVRTC here leaks, and is not ours to mend.
root="$work/a [home],{of} mine"
for place in venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib conda/lib conda/lib/python3.9/site-packages/nvidia/cu13/lib \
    toolkit/targets/x86_64-linux/lib .local/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib \
    .local/share/tftrun/nvrtc-12/nvidia/cuda_nvrtc/lib; do
    install_nvrtc "$root/$place" 12
    echo "$root/$place/libnvrtc.so.12" >>places
done
install_nvrtc "$work/loader" 11.2
echo "$work/loader/libnvrtc.so.11.2" >>places
expect 0 'nvrtc   12.9, for compute 5.0 to 12.1' env LD_LIBRARY_PATH="$emulator:$work/loader" CUDA_VISIBLE_DEVICES= HOME="$root" \
    VIRTUAL_ENV="$root/venv" CONDA_PREFIX="$root/conda" CUDA_HOME="$root/toolkit" ASAN_OPTIONS=detect_leaks=0 "$tftrun" doctor
while read -r place; do also "$place"; done <places

mkdir 99
head -c 6000 "$emulator/libemulated_nvrtc.so" >99/libnvrtc.so.13
expect 0 'compute 8.9, NVRTC 12.9' machine 89 99:12 "$tftrun" plan line.yaml
expect 0 'libnvrtc.so.13: it is damaged or was cut short' machine 89 99 "$tftrun" plan line.yaml
expect 0 'it lacks nvrtcVersion' emulated TFTRUN_NVRTC="$emulator/libcuda.so.1" "$tftrun" plan line.yaml

if grep -qw avx2 /proc/cpuinfo; then
    expect 0 'warning  blas    core Prescott' machine 89 12 CUDA_VISIBLE_DEVICES= OPENBLAS_CORETYPE=Prescott "$tftrun" doctor
    core=$(sed -n 's/.*fix: *export OPENBLAS_CORETYPE=//p' said)
    expect 0 "ok       blas    core $core" machine 89 12 CUDA_VISIBLE_DEVICES= OPENBLAS_CORETYPE="$core" "$tftrun" doctor
fi

finish
