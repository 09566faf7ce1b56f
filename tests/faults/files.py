#!/usr/bin/env python3
"""Fails each call that writes a training's results, in turn; then kills the run there; then sends it SIGTERM.

Usage: files.py TFTRUN
"""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

SKIPPED = 77
CALLS = "openat,mkdir,write,fsync,linkat,rename,renameat,renameat2,unlink,unlinkat"
DATA = Path(__file__).resolve().parent.parent / "fixtures" / "shops.csv"
SETTINGS = "series=shop time=day target=units hidden=2 heads=1 horizon=2 lookback=7 batch=2 log_every=1"
OUT = Path("out")
MINE = {"notes.txt": b"mine", ".tftrun-notes": b"mine too", "forecast.csv.old": b"and this"}
# These are replaced while a run goes on. The others are its results.
LIVE = ("checkpoint.safetensors", "log.jsonl")


def command(*more, steps=2, out=OUT):
    settings = [f"data={DATA}", *SETTINGS.split(), f"steps={steps}", f"out={out}", *more]
    return [sys.argv[1], "forecast.yaml", "--threads", "1", *settings]


def run(words, **options):
    return subprocess.run(words, text=True, capture_output=True, check=False, **options)


def files():
    return {path.name: path.read_bytes() for path in OUT.iterdir() if path.is_file()}


def results():
    return {name: data for name, data in files().items() if name[0] != "." and name not in (*LIVE, *MINE)}


def start_from(earlier):
    shutil.rmtree(OUT)
    OUT.mkdir()
    for name, data in {**earlier, **MINE}.items():
        (OUT / name).write_bytes(data)


def is_whole_and_new(name, data, new):
    if name == "metrics.json":
        return json.loads(data)["scores"] == json.loads(new[name])["scores"]
    return data.rstrip().endswith(b"</html>") if name == "report.html" else data == new.get(name)


def check_any_ending(earlier, new):
    found = files()
    assert {name: found.get(name) for name in MINE} == MINE, "another file was touched"
    if "checkpoint.safetensors" in found:
        data = found["checkpoint.safetensors"]
        assert int(data[44:52], 16) == zlib.crc32(data[:44] + data[52:]), "the checkpoint is not whole"
    assert all(line.endswith(b"}\n") for line in found.get("log.jsonl", b"").splitlines(True)), "half a line of log"
    left = results()
    old = {name for name, data in left.items() if data == earlier.get(name)}
    assert old in (set(), set(left)), "results of two runs stand side by side"
    assert old or all(is_whole_and_new(name, data, new) for name, data in left.items()), "a result is not whole"
    assert "metrics.json" not in left or set(left) == set(earlier if old else new), "a part passes for the whole"


def check_orderly_ending(ended, earlier, new, status, message):
    check_any_ending(earlier, new)
    if ended.returncode == 0:
        assert set(results()) == set(new), "success without all results"
        return
    assert (ended.returncode, message in ended.stderr) == (status, True), f"{ended.returncode}: {ended.stderr}"
    assert results() == earlier, "the earlier results have changed"
    assert not list(OUT.glob(".tftrun-*.*")), "a temporary file is left"


def calls_on_results():
    """Each as its name, and its number among the calls of that name."""
    assert run(["strace", "-y", "-o", "trace", "-e", f"trace={CALLS}", *command("holdout=2")]).returncode == 0
    counts = Counter()
    for line in Path("trace").read_text(encoding="utf-8").splitlines():
        name = line.partition("(")[0]
        counts[name] += 1
        if re.search(r'("|/)out[/">]', line) and not line.startswith("write(2") and "EEXIST" not in line:
            yield name, counts[name]


def inject(call, fault, earlier):
    start_from(earlier)
    injection = f"inject={call[0]}:{fault}:when={call[1]}"
    print(injection)
    return run(["strace", "-o", "/dev/null", "-e", f"trace={call[0]}", "-e", injection, *command("holdout=2")])


def try_each_call(earlier):
    start_from(earlier)
    calls = list(calls_on_results())
    new = results()
    assert len(calls) > 50 and len(new) > len(earlier) > 3
    for call in calls:
        ended = inject(call, "error=ENOSPC", earlier)
        check_orderly_ending(ended, earlier, new, 1, "No space left on device")
        assert ended.returncode or call[0] not in ("write", "linkat", "rename"), "the fault went unnoticed"
        check_orderly_ending(inject(call, "signal=TERM", earlier), earlier, new, 130, "interrupted")
        assert inject(call, "signal=KILL", earlier).returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)
        check_any_ending(earlier, new)
        if list(OUT.glob(".tftrun-*.*")):
            assert run(command("holdout=2")).returncode == 0
            assert not list(OUT.glob(".tftrun-*.*")), "the next run has left the temporary files"
    print(f"{len(calls)} calls, with three faults each")
    return new


def try_short_writes(earlier, new):
    for limit in 100, 300, 1000, 5000:
        start_from(earlier)
        ended = run(command("holdout=2"), preexec_fn=lambda n=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n)))
        assert ended.returncode
        check_orderly_ending(ended, earlier, new, 1, "File too large")


def try_two_runs():
    shutil.rmtree(OUT)
    with subprocess.Popen(command("patience=0", steps=10**7), stderr=subprocess.DEVNULL) as first:
        try:
            while not (OUT / "log.jsonl").exists() and first.poll() is None:
                time.sleep(0.01)
            second = run(command(out=OUT.resolve()))
            beside = run([sys.argv[1], "convert.yaml", "out=out/other.csv"])
        finally:
            first.kill()
    assert (second.returncode, "another run is writing" in second.stderr) == (1, True), second.stderr
    assert beside.returncode == 0, beside.stderr
    assert run(command()).returncode == 0, "a killed run still holds its results"


def main():
    os.environ["TFTRUN_BACKEND"] = "cpu_openblas"
    assert run(command("seed=5")).returncode == 0
    earlier = results()
    try_two_runs()
    if not shutil.which("strace") or run(["strace", "true"]).returncode:
        print("skipped: the rest needs a working strace")
        return SKIPPED
    # LeakSanitizer cannot work in a process that is traced.
    os.environ["LSAN_OPTIONS"] = "detect_leaks=0"
    try_short_writes(earlier, try_each_call(earlier))
    return 0


if __name__ == "__main__":
    # Results are synced, which on a disk would take most of the time.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as work:
        os.chdir(work)
        sys.exit(main())
