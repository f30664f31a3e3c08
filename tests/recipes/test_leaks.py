"""Splits by fraction that part an event's rows, or treat files of one name alike."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import build, stored, warnings_of, write_root

SPLITS = {"splits": {"train": 0.5, "test": 0.5}, "branches": "pt"}
FIVE_JETS_EACH = np.repeat(np.arange(200), 5)


def jets(name, path="jets.root"):
    return write_root(path, {name: FIVE_JETS_EACH, "pt": np.arange(1000.0)})


def events_in_both(builder):
    train, test = (set(stored(builder, split)["origin/entry"] // 5) for split in ("train", "test"))
    return len(train & test)


@pytest.mark.parametrize(
    "name",
    ["eventNumber", "event_no", "EventID", "evt", "iEvent", "Event", "jet_evtNum", "mcEventNumber"],
)
def test_an_event_number_that_the_split_ignores_gets_a_warning(name):
    recipe = {"files": jets(name)} | SPLITS
    builder = build(recipe)
    assert events_in_both(builder) > 150
    (warning,) = warnings_of(builder)
    assert f"write identifiers: [{name!r}]" in warning
    cured = build(recipe | {"identifiers": [name]})
    assert (events_in_both(cured), warnings_of(cured)) == (0, [])


@pytest.mark.parametrize("name", ["event", "eventNumber"])
def test_so_does_one_beside_a_pandas_index_of_the_rows(name):
    index = pd.Index(np.arange(1000) ** 2, name="row")
    pd.DataFrame({name: FIVE_JETS_EACH, "pt": np.arange(1000.0)}, index).to_parquet("a.parquet")
    builder = build({"files": "a.parquet"} | SPLITS)
    assert events_in_both(builder) > 150
    assert "go by the index row" in warnings_of(builder)[0]


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("event", {}),
        ("eventWeight", {}),
        ("nEvents", {}),
        ("pass_event", {}),
        ("prevent", {}),
        ("eventNumber", {"identifiers": []}),
        ("eventNumber", {"splits": {"train": 1}}),
        ("eventNumber", {"splits": {"train": "eventNumber < 99", "test": "eventNumber >= 99"}}),
    ],
)
def test_other_names_and_other_splits_are_silent(name, more):
    assert warnings_of(build({"files": jets(name)} | SPLITS | more)) == []


def test_files_of_one_name_get_a_warning_unless_identifiers_split_them():
    for folder in range(3):
        Path(str(folder)).mkdir()
        numbers = np.arange(100) + 100 * folder
        pd.DataFrame({"n": numbers, "pt": numbers * 1.0}).to_parquet(f"{folder}/part-0.parquet")
    recipe = {"files": "*/part-0.parquet"} | SPLITS
    builder = build(recipe)
    assert set(np.bincount(stored(builder, "test")["origin/entry"])) == {0, 3}
    (warning,) = warnings_of(builder)
    assert "3 files are called part-0.parquet" in warning
    assert warnings_of(build(recipe | {"identifiers": "n"})) == []
