"""`dtype`, `mask: values` and `shape`, and `inverse` on them, against plain computations."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hep_datasets
from support import FORMATS, assert_same, build, by_origin, in_file_order, joined, stored

NAN = float("nan")


def write_events(events, path="a.jsonl"):
    Path(path).write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def inputs_of(columns):
    prefix = "inputs/"
    return {name[len(prefix) :]: v for name, v in columns.items() if name.startswith(prefix)}


def some_event(number):
    hits = range(number % 5)
    return {
        "x": number / 7,
        "big": (-1) ** number * (2**62 + number),
        "cells": [number + cell / 8 for cell in range(6 - number % 2)],
        "Hit_id": [2**53 + 1 + 2 * number + hit for hit in hits],
        "Hit_pdg": [2**24 + 1 + 2 * hit for hit in hits],
        "Hit_time": [None if (number + hit) % 3 == 0 else number + hit / 3 for hit in hits],
    }


EVENTS = [some_event(number) for number in range(40)]
INPUTS = {
    "ids": {"objects": ["Hit_id"], "length": 3, "dtype": "int64", "pad": -(2**63) + 1},
    "kinds": {"objects": ["Hit_pdg"], "length": 3, "dtype": "int32"},
    "row": {"vector": ["big", "Hit_id"], "length": 2, "dtype": "int64"},
    "hits": {
        "objects": ["Hit_time", {"value": "x", "pad": -1}],
        "length": 3,
        "dtype": "float64",
        "mask": "values",
        "scale": {"center": 1, "factor": 0.125},
    },
    "image": {"vector": ["cells"], "shape": [2, 1, 3], "dtype": "float16", "scale": "none"},
}
TARGETS = {
    "big": "big",
    "has_hits": "count(Hit_id) > 0",
    "time": {"value": "Hit_time", "of": "hits", "dtype": "float32", "pad": NAN},
    "kind": {"value": "Hit_pdg", "of": "kinds", "classes": [2**24 + 3, 2**24 + 1]},
}


def expected_tensors():
    """Of INPUTS and TARGETS, one value at a time."""
    blanks = {
        "inputs/ids": (np.full((3, 1), -(2**63) + 1), (3,)),
        "inputs/kinds": (np.zeros((3, 1), "i4"), (3,)),
        "inputs/row": (np.zeros(3, "i8"), (3,)),
        "inputs/hits": (np.array([[0.0, -1.0]] * 3), (3, 2)),
        "inputs/image": (np.zeros((2, 1, 3), "f2"), (2, 1, 3)),
        "targets/big": (np.array(-1), ()),
        "targets/has_hits": (np.array(False), ()),
        "targets/time": (np.full(3, NAN, "f4"), (3,)),
        "targets/kind": (np.full(3, -1), (3,)),
    }
    tensors = {}
    for name, (blank, mask_shape) in blanks.items():
        tensors[name] = np.stack([blank] * len(EVENTS))
        tensors[f"{name}_mask"] = np.zeros((len(EVENTS), *mask_shape), bool)

    def put(name, place, value):
        if value is not None:
            tensors[name][place] = value
            tensors[f"{name}_mask"][place] = True

    for row, event in enumerate(EVENTS):
        put("targets/big", row, event["big"])
        put("targets/has_hits", row, bool(event["Hit_id"]))
        for place, value in enumerate([event["big"], *event["Hit_id"][:2]]):
            put("inputs/row", (row, place), value)
        for cell, value in enumerate(event["cells"]):
            put("inputs/image", (row, cell // 3, 0, cell % 3), value)
        for hit, time in enumerate(event["Hit_time"][:3]):
            put("inputs/ids", (row, hit), event["Hit_id"][hit])
            put("inputs/kinds", (row, hit), event["Hit_pdg"][hit])
            put("inputs/hits", (row, hit, 0), None if time is None else (time - 1) * 0.125)
            put("inputs/hits", (row, hit, 1), (event["x"] - 1) * 0.125)
            put("targets/time", (row, hit), time)
            put("targets/kind", (row, hit), {0: 1, 1: 0}.get(hit))
    return tensors


def tensors_of(columns):
    return {name: values for name, values in columns.items() if not name.startswith("origin")}


@pytest.fixture
def recipe():
    top = {"scale": "standard", "clip": 1000}
    return top | {"files": write_events(EVENTS), "inputs": INPUTS, "targets": TARGETS}


@pytest.mark.parametrize("storage", ["padded", "ragged"])
@pytest.mark.parametrize("file_format", FORMATS)
def test_every_type_in_every_format(recipe, file_format, storage):
    builder = build(recipe | {"storage": storage}, file_format=file_format)
    assert_same(tensors_of(in_file_order(builder)), expected_tensors())
    columns = stored(builder)
    assert_same(joined(builder.as_dataset("train", batch_size=16).as_numpy_iterator()), columns)
    manifest = json.loads(Path(builder.data_dir, "shards.json").read_text())
    ragged = [column["name"] for column in manifest["columns"] if column["mask"]]
    assert len(ragged) == {"padded": 0, "ragged": 7}[storage]


def test_stream_and_transform_give_the_same(recipe):
    expected = expected_tensors()
    events = hep_datasets.stream(recipe, batch_size=7)
    assert_same(tensors_of(by_origin(joined(events))), expected)
    events.specs.save("specs.json")
    specs = hep_datasets.Specs.load("specs.json")
    assert_same(specs.transform(EVENTS), inputs_of(expected))
    assert specs.columns("image") == [f"cells[{place}]" for place in range(6)]
    frozen = build(recipe | {"specs": "specs.json", "clip": 999})
    assert_same(tensors_of(in_file_order(frozen)), expected)
    for key, value in {"dtype": "float32", "shape": [6]}.items():
        changed = INPUTS | {"image": INPUTS["image"] | {key: value}}
        with pytest.raises(hep_datasets.Error, match=f"image: the specs were fitted with {key}"):
            build(recipe | {"specs": "specs.json", "inputs": changed})


def test_inverse_of_every_type(recipe):
    builder = build(recipe)
    physical = builder.specs.inverse(inputs_of(in_file_order(builder)))
    for row, event in enumerate(EVENTS):
        for name, branch in (("ids", "Hit_id"), ("kinds", "Hit_pdg")):
            values = physical[name][row, :, 0]
            assert [int(value) for value in values[~np.isnan(values)]] == event[branch][:3]
        times = np.array((event["Hit_time"] + [None] * 3)[:3], float)
        np.testing.assert_allclose(physical["hits"][row, :, 0], times)
        cells = (event["cells"] + [NAN])[:6]
        np.testing.assert_array_equal(physical["image"][row].ravel(), cells)


def test_a_fill_under_a_mask_of_values_survives_ragged_storage(caplog):
    hits = {"objects": ["Hit_time"], "length": 4, "mask": "values", "fill": -5, "scale": "none"}
    recipe = {"files": write_events(EVENTS), "inputs": {"hits": hits}}
    expected = in_file_order(build(recipe))
    assert expected["inputs/hits"][3].tolist() == [
        [-5],
        [np.float32(10 / 3)],
        [np.float32(11 / 3)],
        [0],
    ]
    assert expected["inputs/hits_mask"][3].tolist() == [[False], [True], [True], [False]]
    assert_same(in_file_order(build(recipe | {"storage": "ragged"})), expected)
    assert "stored padded" in caplog.text


def test_a_sentinel_among_large_integers_is_matched_exactly():
    values = [2**63 - 1, 2**63 - 2, 2**53, 2**53 + 1]
    inputs = {"n": {"vector": ["n"], "dtype": "int64", "missing": [2**63 - 1, 2**53]}}
    files = write_events([{"n": value} for value in values])
    columns = in_file_order(build({"files": files, "inputs": inputs}))
    assert columns["inputs/n"].ravel().tolist() == [0, 2**63 - 2, 0, 2**53 + 1]


def test_an_integer_group_warns_of_its_own_scaling_and_numbers_text(caplog):
    files = write_events([{"n": 300, "word": "b"}, {"n": -7, "word": "a"}])
    inputs = {"n": {"vector": ["n", "word", "n > 0"], "dtype": "int32", "clip": 5}}
    columns = in_file_order(build({"files": files, "inputs": inputs}))
    assert columns["inputs/n"].tolist() == [[300, 1, 1], [-7, 0, 0]]
    assert "never scaled or clipped" in caplog.text


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"vector": ["x"], "dtype": "int32"}, r"a\.jsonl: inputs\.g: x .*fit in int32.*entry 1\)"),
        ({"objects": ["Hit_id"], "dtype": "int32"}, r"9007199254740995, .*int32.*entry 1\)"),
        ({"objects": ["floor(Hit_id)"], "dtype": "int64"}, "held as floats"),
        ({"vector": ["big"], "dtype": "float16", "scale": "none"}, "too large for a float16"),
        ({"vector": ["big"], "dtype": "int64", "pad": NAN}, "pad of big is nan.*int64"),
        ({"vector": ["big"], "dtype": "int64", "fill": 0.5}, "fill of big is 0.5"),
        ({"vector": ["x"], "dtype": "float16", "pad": 1e5}, "does not fit in float16"),
        ({"vector": ["x"], "pad": 1e39}, "does not fit in float32"),
        ({"vector": ["x"], "dtype": "uint8"}, r"inputs\.g\.dtype: expected one of"),
        ({"vector": ["cells"], "shape": [2, 2]}, r"\[2, 2\] holds 4 values.* 6 places.*measured"),
        ({"vector": ["cells"], "length": 5, "shape": [2, 3]}, r"holds 6 values.* 5 places"),
        ({"objects": ["cells"], "shape": [6]}, "only a vector"),
        ({"vector": ["x"], "mask": "objects"}, "a vector has no objects"),
    ],
)
def test_what_does_not_fit_is_refused(group, message):
    with pytest.raises(hep_datasets.Error, match=message):
        build({"files": write_events(EVENTS), "inputs": {"g": group}})


JETS = [
    {"Jet_pt": [50, 20], "Jet_btag": [0.25, -10], "Jet_mass": [5, None], "held_out": 0},
    {"Jet_pt": [90, 30], "Jet_btag": [0.75, 0.5], "Jet_mass": [6, 9], "held_out": 0},
    {"Jet_pt": [None, 40], "Jet_btag": [0.5, 0.5], "Jet_mass": [7, 8], "held_out": 1},
]


def jets_recipe(**group):
    features = ["Jet_pt", {"value": "Jet_btag", "missing": -10}, "Jet_mass"]
    return {
        "files": write_events(JETS),
        "inputs": {"jets": {"objects": features} | group},
        "splits": {"train": "held_out == 0", "test": "held_out == 1"},
    }


def true_jets():
    values = np.array([[e["Jet_pt"], e["Jet_btag"], e["Jet_mass"]] for e in JETS], float)
    values[values == -10] = NAN
    return values.transpose(0, 2, 1)


@pytest.mark.parametrize(
    "group", [{"mask": "values"}, {"fill": -1}, {"pad": -1}, {"scale": "none"}], ids=str
)
def test_inverse_tells_a_fill_from_every_measurement(group, caplog):
    builder = build(jets_recipe(**group))
    physical = builder.specs.inverse(inputs_of(in_file_order(builder)))
    np.testing.assert_allclose(physical["jets"], true_jets(), rtol=1e-6)
    assert "inverse" not in caplog.text


def test_a_fill_that_equals_the_minimum_is_no_measurement(caplog):
    """Each feature has a gap: in train, declared, or only in test."""
    builder = build(jets_recipe())
    expected = true_jets()
    expected[expected == [20, 0.25, 5]] = NAN
    inputs = inputs_of(in_file_order(builder))
    for specs in (builder.specs, hep_datasets.stream(jets_recipe()).specs):
        caplog.clear()
        np.testing.assert_allclose(specs.inverse(inputs)["jets"], expected, rtol=1e-6)
        assert "mask: values" in caplog.text

    train_only = hep_datasets.Specs.load(shutil.copy(Path(builder.data_dir, "specs.json"), "."))
    caplog.clear()
    train_only.transform(JETS[:2])
    assert not caplog.text
    train_only.transform(JETS)
    assert "Jet_pt had no missing value when the specs were fitted" in caplog.text


@pytest.mark.parametrize(
    ("keys", "order"),
    [([2**60 + 2, 2**60, 2**60 + 1], [1, 2, 0]), ([np.nan, np.inf, 1.0], [2, 1, 0])],
)
def test_objects_are_sorted_by_their_exact_keys_with_nan_last(keys, order):
    pq.write_table(pa.table({"key": [keys], "place": [[0, 1, 2]]}), "a.parquet")
    objects = {"objects": ["place"], "sort_by": "key", "dtype": "int32"}
    columns = in_file_order(build({"files": "a.parquet", "inputs": {"g": objects}}))
    assert columns["inputs/g"].ravel().tolist() == order
