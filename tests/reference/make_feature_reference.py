"""Writes tests/fixtures/tsfresh.txt.gz: series, and what tsfresh 0.21.2 makes of them.

    pip install tsfresh==0.21.2 pandas==2.3.3 scipy==1.18.1 PyWavelets==1.10.0
    python tests/reference/make_feature_reference.py

The first line has the 783 names, separated by tabs. Each series then has three lines: its name, its values, and its
features. A feature is `?` where rounding decides tsfresh's value, which then moves when the series does by a few ulps.
"""

import gzip
import os
import pathlib
import warnings

# NumPy's vector sorts leave ties in an order that depends on the processor.
os.environ["NPY_DISABLE_CPU_FEATURES"] = "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"

import numpy as np
import pandas as pd
import tsfresh

# These compare the values with constants, or read their digits, so a change of an ulp rightly changes them.
EXACT = ("value_count", "range_count", "number_crossing_m", "count_above", "count_below", "benford_correlation")


def make_series():
    random = np.random.default_rng(11)

    def noise(count):
        return random.standard_normal(count)

    def day(count):
        return np.sin(np.arange(count) * 2 * np.pi / 288)

    series = {f"noise_{count}": noise(count).round(4) for count in (1, 2, 3, 4, 7, 20, 21, 37, 62, 135)}
    series["prime_walk"] = noise(331).cumsum().round(3)
    series["temperature"] = (20 + 4 * day(288) + 0.2 * noise(288)).round(1)
    series["light"] = np.maximum(500 * day(420) + 30 * noise(420), 0).round()
    series["switch"] = np.repeat(np.arange(12) % 2, random.integers(2, 20, 12)).astype(float)
    series["integers"] = random.integers(-2, 3, 96).astype(float)
    series["constant"] = np.full(40, 2.5)
    series["period_three"] = np.tile([1.0, 4.0, 2.5], 20)
    series["smooth"] = day(200) + np.sin(np.arange(200) / 7) + 1e-6 * noise(200)
    series["decades"] = np.array([float(f"{random.integers(1, 10)}e{random.integers(-9, 3)}") for _ in range(70)])
    series["offset"] = (1e6 + noise(90)).round(3)
    series["counter"] = random.poisson(3, 150).cumsum().astype(float)
    series["spike"] = np.where(np.arange(45) == 17, -5.0, 0.0)
    series["long"] = (400 + 50 * day(2100) + 10 * noise(2100)).round(2)
    return series


def features_of(values):
    frame = pd.DataFrame({"id": 0, "value": values})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        table = tsfresh.extract_features(frame, column_id="id", n_jobs=0, disable_progressbar=True)
    return table.rename(columns=lambda name: name.removeprefix("value__")).iloc[0].astype(float)


def reference(values, trials=12):
    """Gives the features, and which of them are stable."""
    random = np.random.default_rng(1)
    features = features_of(values)
    names = features.index
    levels, places = np.unique(values, return_inverse=True)
    stable = np.ones(len(features), bool)
    for _ in range(trials):
        moved = levels * (1 + 2.0**-52 * random.integers(-4, 5, len(levels)))
        stable &= np.isclose(features_of(moved[places]), features, rtol=1e-7, atol=1e-10, equal_nan=True)
    stable |= names.str.split("__").str[0].isin(EXACT)

    # A line through two points has no error or p-value. SciPy gives NaN or infinity, as its rounding falls.
    for chunk in (5, 10, 50):
        if chunk < len(values) <= 2 * chunk:
            features[names.str.startswith(f'agg_linear_trend__attr_"stderr"__chunk_len_{chunk}_')] = np.nan
    if len(values) == 2:
        features[['linear_trend__attr_"pvalue"', 'linear_trend__attr_"stderr"']] = np.nan
    return features, stable


def main():
    lines = []
    for name, values in make_series().items():
        features, stable = reference(values)
        cells = [f"{value:.9g}" if is_stable else "?" for value, is_stable in zip(features, stable, strict=True)]
        lines += [name, " ".join(map(repr, values.tolist())), " ".join(cells)]
    text = "\n".join(["\t".join(features.index), *lines, ""])
    path = pathlib.Path(__file__).parents[1] / "fixtures" / "tsfresh.txt.gz"
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
