"""Σg, which a cross section is divided by: where it comes from, and when that is in doubt."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import uproot

from support import build, command, record_of, stored, write_root


def nanoaod(path, runs=None, weights=(2.0, 2.0, 2.0, -2.0) * 25, **more):
    """By default 100 events, whose genWeight adds up to 100."""
    columns = {"x": np.arange(len(weights)) * 1.0, "genWeight": np.array(weights, "f4")} | more
    write_root(path, columns)
    if runs:
        with uproot.update(path) as file:
            arrays = {name: np.array(values) for name, values in runs.items()}
            file.mktree("Runs", {name: array.dtype for name, array in arrays.items()})
            file["Runs"].extend(arrays)
    return path


def recipe(files, sample=None, **top):
    mc = {"files": files, "cross_section": 1000} | (sample or {})
    return {"samples": {"mc": mc}, "branches": "x"} | top


def total_yield(builder):
    return pytest.approx(stored(builder)["weight"].sum(dtype=float), rel=1e-5)


SCAN = {"genEventSumw_A": [300.0, 100.0], "genEventSumw_B": [0.0, 600.0]}


@pytest.mark.parametrize(
    "runs",
    [
        SCAN,
        SCAN | {"genEventSumw2_A": [7.0, 7.0]},
        SCAN | {"genEventSumw": [0.0, 0.0]},
        SCAN | {"genEventSumw_": [0.0, 0.0]},
        SCAN | {"genEventSumw": [300.0, 700.0]},
    ],
)
def test_a_signal_scan_adds_up_its_models(runs):
    assert total_yield(build(recipe(nanoaod("scan.root", runs)))) == 100


def test_the_public_signal_scan(shared):
    builder = build(shared / "faults/signal_scan_weights/recipe.yaml")
    assert set(stored(builder)["weight"]) == {1}


SKIM = {"genEventSumw": [400.0, 600.0]}
COUNTED_SKIM = SKIM | {"genEventCount": [400, 600]}
SIGN = {"generator_weight": "sign(genWeight)"}


@pytest.mark.parametrize(
    ("runs", "sample", "top", "value", "source"),
    [
        (SKIM, {}, {}, 1000, "Runs.genEventSumw"),
        (SCAN, {}, {}, 1000, "Runs.genEventSumw_<model> of 2 models"),
        (SKIM, {"sum_weights": 5e3}, {}, 5000, "sum_weights"),
        (None, {}, {}, 100, "genWeight of the events read"),
        (SKIM, {}, SIGN, 50, "sign(genWeight) of the events read"),
        (None, {}, {"generator_weight": 1}, 100, "the number of events read"),
    ],
)
def test_the_sum_and_its_source_are_printed_and_recorded(runs, sample, top, value, source):
    stated = recipe(nanoaod("a.root", runs), sample, **top)
    Path("r.yaml").write_text(json.dumps(stated))
    row = rf"mc +{value:,}  {re.escape(source)}\n"
    assert re.search(row, command("build", "r.yaml").stderr)
    assert re.search(row, command("inspect", "r").stdout)
    assert record_of(build("r.yaml"))["sum_weights"] == {"mc": {"value": value, "source": source}}
