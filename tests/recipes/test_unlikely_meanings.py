"""Recipes that build as they always did, but hardly do what their author meant."""

import awkward as ak
import numpy as np
import pytest

import hep_datasets
from support import build, in_file_order, warnings_of, write_root


def labelled(*labels, **more):
    columns = {"x": np.arange(4.0), "genTtbarId": np.array([0, 53, 151, 141]), "top": [1, 0, 1, 0]}
    samples = {
        f"s{index}": {"files": write_root(f"{index}.root", columns), "label": label}
        for index, label in enumerate(labels)
    }
    return build({"samples": samples, "branches": "x"} | more)


@pytest.mark.parametrize(
    "labels",
    [
        ("genTtbarId % 100 > 50", "qcd"),
        ("genTtbarID % 100 > 50", "qcd"),
        ("where(top, 1, 2)", "qcd"),
        ("genTtbarId", "genTtbarId"),
    ],
)
def test_an_expression_as_a_sample_s_label_gets_a_warning(labels):
    builder = labelled(*labels)
    assert labels[0] in builder.specs.classes
    (warning,) = warnings_of(builder)
    assert warning.endswith(f"label: {labels[0]!r}")


def test_class_names_are_silent():
    assert warnings_of(labelled("top", "tt+jets", "H->bb", "Z(ll)", "W jets", "T1-1000")) == []
    assert warnings_of(labelled("x > 2", "low", classes=["low", "x > 2"])) == []


def test_robust_says_why_it_leaves_a_feature_of_mostly_zeros_unscaled():
    values = np.concatenate([np.linspace(-900, -1, 20), np.zeros(60), np.linspace(1, 700, 20)])
    recipe = {"files": write_root("a.root", {"x": values, "one": np.ones(100)}), "scale": "robust"}
    builder = build(recipe)
    np.testing.assert_allclose(in_file_order(builder)["inputs/features"][:, 1], values, rtol=1e-6)
    constant, mostly_zeros = warnings_of(builder)
    assert constant == "these have no spread in train, so they pass unscaled: one"
    assert "unscaled: x (-900 to 700); give each scale: standard" in mostly_zeros
    assert "no spread" not in mostly_zeros
    for remedy in ({"scale": "standard"}, {"missing": 0}):
        assert warnings_of(build(recipe | remedy | {"branches": "x"})) == []


def hits(lengths):
    columns = {"hits": ak.unflatten(np.arange(sum(lengths)) * 1.0, lengths)}
    return write_root("hits.root", columns | {"x": np.arange(len(lengths)) * 1.0})


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"inputs": {"h": {"objects": ["hits"]}}, "targets": {"t": {"value": "hits", "of": "h"}}},
        {"branches": "x", "targets": {"t": {"value": "hits", "length": "max"}}},
    ],
)
def test_one_huge_list_under_length_max_gets_a_warning(recipe):
    (warning,) = warnings_of(build({"files": hits([2, 7, 3] * 33 + [2000])} | recipe))
    assert "gives hits 2,000 places" in warning
    assert "write length: 7 on its group, which truncates 1 of 100" in warning


@pytest.mark.parametrize(
    ("lengths", "length"),
    [
        ([2, 7, 3] * 33 + [2000], 2000),
        ([2, 7, 3] * 33 + [2000], "p99"),
        ([0] * 99 + [30], "max"),
        ([100, 300, 1500], "max"),
    ],
)
def test_stated_lengths_and_ordinary_tails_are_silent(lengths, length):
    inputs = {"h": {"objects": ["hits"], "length": length}}
    assert warnings_of(build({"files": hits(lengths), "inputs": inputs})) == []


@pytest.mark.parametrize(
    ("use", "advice", "remedy"),
    [
        ({"branches": "*"}, "a fill value", {"branches": "*", "fill": 0}),
        ({"observers": "truth"}, "make it a target", {"targets": {"truth": "truth"}}),
        ({"select": "truth > 0"}, "a recipe of their own", {}),
        ({"weight": "truth"}, "a weight of its own", {"weight": "truth"}),
    ],
)
def test_the_advice_for_an_absent_branch_can_be_followed(use, advice, remedy):
    samples = {
        "mc": {"files": write_root("mc.root", {"x": [1.0], "truth": [2.0]})},
        "data": {"files": write_root("data.root", {"x": [3.0]})},
    }
    recipe = {"samples": samples, "branches": "x"}
    with pytest.raises(hep_datasets.Error, match=advice) as refusal:
        build(recipe | use)
    assert ("fill" in str(refusal.value).rpartition("data.root")[2]) == ("branches" in use)
    samples["data"]["weight"] = 1
    assert len(in_file_order(build(recipe | remedy))["origin/entry"]) == 2
