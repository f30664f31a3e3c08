"""Σg, which a cross section is divided by: where it comes from, and when that is in doubt."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import uproot

from support import build, command, record_of, stored, warnings_of, write_root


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


def stated_in(warning, key):
    return {key: float(re.search(rf"write {key}: (\S+)", warning)[1])}


@pytest.mark.parametrize("runs", [SKIM, COUNTED_SKIM, SCAN])
@pytest.mark.parametrize(
    "top", [SIGN, {"generator_weight": 1}, {"entries": [0, 40]}, SIGN | {"entries": [20, 60]}]
)
def test_a_skim_normalised_to_itself_gets_a_warning_whose_line_cures_it(runs, top):
    file = nanoaod("skim.root", runs)
    builder = build(recipe(file, **top))
    assert total_yield(builder) == 1000
    (warning,) = warnings_of(builder)
    assert warning.startswith("samples.mc.cross_section: Runs shows that the files are a skim")
    assert "10 times too high" in warning
    cured = build(recipe(file, stated_in(warning, "sum_weights"), **top))
    assert (total_yield(cured), warnings_of(cured)) == (100, [])


@pytest.mark.parametrize(("runs", "sample"), [(SKIM, {}), (None, {"sum_weights": 1000})])
def test_so_does_a_skim_under_max_events(runs, sample):
    file = nanoaod("skim.root", runs)
    (warning,) = warnings_of(build(recipe(file, sample), max_events=40))
    assert "max_events" in warning
    assert "10 times too high" in warning
    cured = recipe(file, sample | stated_in(warning, "cross_section"))
    assert total_yield(build(cured, max_events=40)) == 100


def test_the_count_shows_a_skim_that_has_lost_its_genweight():
    nanoaod("skim.root", COUNTED_SKIM)
    (warning,) = warnings_of(build(recipe("skim.root", rename={"genWeight": "other"})))
    assert "write sum_weights: 1000 " in warning


def test_a_skim_in_which_some_files_lack_runs_gets_a_warning():
    builder = build(recipe([nanoaod("a.root", SKIM), nanoaod("b.root")]))
    assert record_of(builder)["sum_weights"]["mc"]["value"] == 1100
    assert "1 of them have no Runs" in warnings_of(builder)[0]


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize(
    ("top", "arguments"),
    [({}, {}), (SIGN, {}), ({"entries": [0, 30]}, {}), ({}, {"max_events": 9})],
)
def test_files_that_are_no_skim_are_silent(counted, top, arguments):
    weights = np.sort(np.random.default_rng(1).normal(5, 0.7, 500)).astype("f4")
    runs = {"genEventSumw": [weights.sum(dtype=float) * (1 + 1e-6)]}
    if counted:
        runs["genEventCount"] = [500]
    builder = build(recipe(nanoaod("whole.root", runs, weights), **top), **arguments)
    assert (total_yield(builder), warnings_of(builder)) == (1000, [])


def test_reading_genweight_for_the_check_leaves_it_among_the_default_features():
    stated = recipe(nanoaod("a.root", SKIM), generator_weight=1, branches="*")
    assert build(stated).specs.columns() == ["genWeight", "x"]


def test_one_model_of_a_scan_gets_a_warning_with_its_own_sum():
    file = nanoaod("scan.root", SCAN, GenModel_A=np.arange(100) < 40)
    (warning,) = warnings_of(build(recipe(file, select="GenModel_A")))
    cured = build(recipe(file, stated_in(warning, "sum_weights"), select="GenModel_A"))
    assert (total_yield(cured), warnings_of(cured)) == (1000 * 40 / 400, [])
