"""Values that clipping or rounding changes are counted, and warned of where nobody meant it."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import hep_datasets
from support import build, command, in_file_order, record_of, warnings_of, write_root

PX = [[120.0, 3.0, -7.0], [], [np.inf, -999.0, 5.0], [np.nan, 6.0, 1.0, 80.0]]
PDG_ID = [[21, 5, 1], [], [21, 21, 2], [3, 4, 5, 21]]


@pytest.fixture
def particles():
    columns = {"part": ak.zip({"px": PX, "id": PDG_ID}), "met": [1.0, 2.0, 3.0, 50.0]}
    return write_root("particles.root", columns)


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_clipped_values_are_counted_without_missing_or_truncated_ones(particles, dtype):
    features = [
        {"value": "part_px", "clip": 5, "missing": -999},
        {"value": "part_px * 1", "clip": [0, 1], "scale": {"factor": 0.01}, "missing": -999},
        {"value": "part_id", "clip": 100},
        "part_id * 1",
    ]
    inputs = {"p": {"objects": features, "length": 3, "dtype": dtype}}
    builder = build({"files": particles, "scale": "none", "inputs": inputs})
    assert record_of(builder)["clipped"] == {"p": {"part_px": 3, "part_px * 1": 2, "part_id": 0}}
    assert record_of(builder)["warnings"] == []


def test_the_summary_has_the_clipped_values(particles):
    inputs = {"e": {"vector": [{"value": "met", "scale": "none", "clip": 2}]}}
    Path("r.yaml").write_text(json.dumps({"files": particles, "inputs": inputs}))
    assert "e: clipped values: met 2\n" in command("build", "r.yaml").stderr


UNSCALED = {"value": "part_id", "scale": "none"}


@pytest.mark.parametrize(
    ("top", "group"),
    [
        ({"clip": 5}, {"objects": [UNSCALED]}),
        ({"clip": 5, "scale": "none"}, {"objects": ["part_id"]}),
        ({"clip": 5}, {"objects": ["part_id"], "scale": "none"}),
        ({}, {"objects": [UNSCALED, "part_px"], "clip": 5}),
        ({"scale": "none"}, {"objects": ["part_id", {"value": "met", "scale": {}}], "clip": 5}),
    ],
)
def test_an_inherited_clip_on_an_unscaled_feature_gets_a_warning(particles, top, group, caplog):
    recipe = {"files": particles, "inputs": {"p": group}} | top
    builder = build(recipe)
    assert in_file_order(builder)["inputs/p"][0, :3, 0].tolist() == [5, 5, 1]
    (warning,) = warnings_of(builder)
    assert "unscaled features: part_id (4);" in warning
    assert "{value: 'part_id', scale: none, clip: null}" in warning
    caplog.clear()
    list(hep_datasets.stream(recipe))
    assert caplog.messages == [warning]


def test_so_does_the_default_vector_and_a_clip_that_comes_with_frozen_specs(particles):
    recipe = {"files": particles, "branches": "met", "scale": "none"}
    assert "met (1)" in warnings_of(build(recipe | {"clip": 5}))[0]
    frozen = {"files": particles, "specs": build(recipe).data_dir, "clip": 5}
    assert "met (1)" in warnings_of(build(frozen))[0]


@pytest.mark.parametrize(
    ("top", "group", "first"),
    [
        ({"clip": 5}, {"objects": [UNSCALED | {"clip": None}]}, 21),
        ({"clip": 5}, {"objects": [UNSCALED | {"clip": 10}]}, 10),
        ({"clip": 50}, {"objects": [UNSCALED]}, 21),
        ({}, {"objects": ["part_id"], "scale": "none", "clip": 10}, 10),
        ({"clip": 5}, {"objects": [{"value": "part_id", "scale": {"factor": 1}}]}, 5),
        ({"clip": 0.5}, {"objects": ["part_id"], "scale": "standard"}, 0.5),
        ({"clip": 5}, {"objects": ["part_id"], "dtype": "int32"}, 21),
    ],
)
def test_a_clip_that_is_meant_or_changes_nothing_is_silent(particles, top, group, first):
    builder = build({"files": particles, "inputs": {"p": group}} | top)
    assert in_file_order(builder)["inputs/p"][0, 0, 0] == first
    assert warnings_of(builder) == []


def numbers_as(values, feature="n", **group):
    file = write_root("numbers.root", {"n": np.array(values)})
    return build({"files": file, "inputs": {"x": {"vector": [feature], "scale": "none"} | group}})


@pytest.mark.parametrize(
    ("values", "group", "rounded"),
    [
        ([1, 2**24, 2**24 + 1, 2**24 + 3], {}, 2),
        ([-(2**24) - 1, 0], {}, 1),
        ([0, 2**30 + 1, 2**31], {"scale": "minmax"}, 1),
        ([2048, 2049], {"dtype": "float16"}, 1),
        ([2**53, 2**53 + 1], {"dtype": "float64"}, 1),
        ([2**60, 2**60 + 1, 2**60 + 2**10], {"scale": "minmax"}, 1),
    ],
)
def test_whole_numbers_that_collapse_get_a_warning(values, group, rounded):
    (warning,) = warnings_of(numbers_as(values, **group))
    assert f"rounds values of n ({rounded}); put each in a group with dtype: int64" in warning


@pytest.mark.parametrize(
    ("values", "feature", "group"),
    [
        ([1, 2**24, 2**30], "n", {}),
        ([2**30, 2**30 + 1, 2**30 + 7], "n", {"scale": "standard"}),
        ([1, 2**31 - 1], "n", {"missing": 2**31 - 1}),
        ([1, 2**31 - 1], "n", {"clip": 100}),
        ([1, 2**24 + 1], "n", {"dtype": "int64"}),
        ([1, 2**24 + 1], "n * 1.0", {}),
    ],
)
def test_whole_numbers_that_survive_and_the_remedies_are_silent(values, feature, group):
    assert warnings_of(numbers_as(values, feature, **group)) == []


@pytest.mark.parametrize(("scale", "warnings"), [("none", 1), ("minmax", 0)])
def test_whole_numbers_under_a_pattern_get_the_warning_only_unscaled(scale, warnings):
    assert len(warnings_of(numbers_as([0, 2**30 + 1, 2**31], "n*", scale=scale))) == warnings


def test_the_manual_s_way_to_clip_the_log_of_zero_as_weaver_does():
    file = write_root("zero.root", {"x": [[0.0, 1.0]]})
    settings = {"scale": {"center": 1, "factor": 0.5}, "clip": 5}
    features = [{"value": text} | settings for text in ("log(x)", "log(max(x, 1e-30))")]
    builder = build({"files": file, "inputs": {"p": {"objects": features}}})
    assert in_file_order(builder)["inputs/p"].tolist() == [[[0, -5], [-0.5, -0.5]]]
