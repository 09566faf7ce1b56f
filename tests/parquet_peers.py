"""Reads Parquet that pyarrow and Polars wrote, and has pyarrow read ours. Usage: parquet_peers.py TFTRUN"""

import datetime
import math
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

SKIPPED = 77

try:
    import polars
    import pyarrow
    import pyarrow.csv
    from pyarrow import parquet
except ImportError:
    print("skipped: this Python lacks pyarrow or polars")
    sys.exit(SKIPPED)

TFTRUN = sys.argv[1]
ZONE = ZoneInfo("Europe/Copenhagen")
WRITERS = {"pyarrow": parquet.write_table, "polars": lambda table, path: polars.from_arrow(table).write_parquet(path)}


def tftrun(*words, status=0):
    done = subprocess.run([TFTRUN, *map(str, words), "--backend", "cpu_openblas"], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def check_types(work):
    local = [datetime.datetime(2024, 3, 31, 2, 30, 0, 250000), None, datetime.datetime(1960, 1, 1)]
    zoned = [datetime.datetime(2024, 3, 31, 3, tzinfo=ZONE), None, datetime.datetime(2024, 1, 1, tzinfo=ZONE)]
    days = [datetime.date(1969, 12, 31), None, datetime.date(2024, 2, 29)]
    texts = ["007", None, "æ, and more than twelve bytes"]
    digits = ["0.123456789012345678", None, "-1234567.1"]
    # What goes in, then the type and the values that must come out.
    columns = {
        "id": (pyarrow.array([2**53 + 1, None, -3]), "int64", [2**53 + 1, None, -3]),
        "single": (pyarrow.array([1.5, None, math.nan], pyarrow.float32()), "float", [1.5, None, None]),
        "price": (pyarrow.array([Decimal("12.50"), None, Decimal("-0.07")]), "double", [12.5, None, -0.07]),
        "long": (pyarrow.array([d and Decimal(d) for d in digits]), "double", [d and float(d) for d in digits]),
        "open": (pyarrow.array([True, None, False]), "double", [1, None, 0]),
        "store": (pyarrow.array(texts).dictionary_encode(), "string", texts),
        "day": (pyarrow.array(days), "date32[day]", days),
        "local": (pyarrow.array(local, pyarrow.timestamp("ns")), "timestamp[us]", local),
        "zoned": (pyarrow.array(zoned, pyarrow.timestamp("ms", ZONE.key)), "timestamp[us, tz=UTC]", zoned),
    }
    for writer, write in WRITERS.items():
        write(pyarrow.table({name: column[0] for name, column in columns.items()}), work / "theirs.parquet")
        tftrun("convert.yaml", f"data={work}/theirs.parquet", f"out={work}/ours.parquet")
        ours = parquet.read_table(work / "ours.parquet")
        for name, (_, kind, values) in columns.items():
            assert (str(ours[name].type), ours[name].to_pylist()) == (kind, values), (writer, name, ours[name])


def sales():
    """Local midnights across a change of the clocks, with gaps."""
    rows = [(store, day) for store in (7, 12) for day in range(120)]
    start = datetime.datetime(2024, 2, 1, tzinfo=ZONE)
    return pyarrow.table(
        {
            "store": [store for store, _ in rows],
            "kind": pyarrow.array([f"kind {store}" for store, _ in rows]).dictionary_encode(),
            "date": [start + datetime.timedelta(days=day) for _, day in rows],
            "units": [None if day % 29 == 3 or day > 117 else store + math.sin(day) for store, day in rows],
            "price": [Decimal(199 + day % 5) / 100 for _, day in rows],
            "deal": [day % 6 == 0 for _, day in rows],
        }
    )


def results(data, out):
    roles = ["series=store", "time=date", "target=units", "static=kind", "categorical=kind", "known=price,deal"]
    small = ["steps=3", "hidden=4", "horizon=2", "lookback=7", "explain_origins=0"]
    tftrun("forecast.yaml", f"data={data}", *roles, *small, f"out={out}")
    tftrun("features.yaml", f"data={data}", "id=store", "time=date", "columns=units,price,deal", f"out={out}/f.csv")
    return (out / "forecast.csv").read_text(), (out / "f.csv").read_text()


def check_results(work):
    table = sales()
    polars.from_arrow(table).write_csv(work / "sales.csv")
    expected = results(work / "sales.csv", work / "csv")
    assert expected[0].count("\n") == 5 and expected[1].count("\n") == 3
    nested = table.append_column("tags", pyarrow.array([[1, 2]] * len(table)))
    for writer, write in WRITERS.items():
        write(nested, work / f"{writer}.parquet")
        assert results(work / f"{writer}.parquet", work / writer) == expected, writer
    parquet.write_to_dataset(table, work / "parts", partition_cols=["store"])
    assert results(work / "parts", work / "from_parts") == expected
    said = tftrun("forecast.yaml", f"data={work}/polars.parquet", "time=date", "target=tags", status=2)
    assert 'polars.parquet: column "tags" is nested' in said, said

    tftrun(
        "features.yaml",
        f"data={work}/sales.csv",
        "id=store",
        "time=date",
        "columns=units,price,deal",
        f"out={work}/f.parquet",
    )
    ours = parquet.read_table(work / "f.parquet")
    from_csv = pyarrow.csv.read_csv(work / "csv/f.csv")
    assert ours.column_names == from_csv.column_names and ours.num_columns == 1 + 3 * 777
    for name in ours.column_names[1:]:
        assert ours[name].to_pylist() == from_csv[name].to_pylist(), name


if "for Parquet and SQL" not in subprocess.run([TFTRUN, "doctor"], capture_output=True, text=True).stdout:
    print("skipped: there is no DuckDB; tools/fetch-duckdb.sh gets it")
    sys.exit(SKIPPED)
with tempfile.TemporaryDirectory() as directory:
    check_types(Path(directory))
    check_results(Path(directory))
