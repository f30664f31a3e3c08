"""Where two features meet: differing types, absent lists, nulls, limits and large integers."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hep_datasets
from support import build, in_file_order, stored, write_root


def parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def vector(files, *features, **keys):
    recipe = {"files": files, "scale": "none", "inputs": {"e": {"vector": list(features)}}}
    return in_file_order(build(recipe | keys))["inputs/e"].tolist()


def test_a_flag_that_is_a_number_in_some_files():
    files = [
        parquet("a.parquet", pt=[[10.0, 20.0]], good=[[False, True]]),
        parquet("b.parquet", pt=[[10.0, 20.0]], good=[[0, 3]]),
        parquet("c.parquet", pt=[[]], good=[[]]),
    ]
    for text in ("sum(pt[good])", "count(good)", "sum(pt[same])"):
        with pytest.raises(
            hep_datasets.Error, match=r"good is boolean in .*a\.parquet.*write good != 0"
        ):
            vector(files, text, define={"same": "good & good"})
    assert vector(files, "sum(pt[good != 0])", "sum(good & 2)", "sum(good)") == [
        [20, 0, 1],
        [20, 2, 3],
        [0, 0, 0],
    ]
    assert vector(files[::2], "sum(pt[good])") == [[20], [0]]


def test_an_absent_list_has_its_collections_lengths():
    shared = {"pf_a_x": [[1.0]], "pf_cand_pt": [[3.0, 4.0]]}
    files = [
        parquet("a.parquet", **shared, pf_cand_ok=[[True, False]], pf_cand_b=[[5, 6]]),
        parquet("b.parquet", **shared),
    ]
    assert vector(files, "count(not pf_cand_ok)") == [[1], [2]]
    found = in_file_order(
        build(
            {
                "files": files,
                "scale": "none",
                "inputs": {"j": {"objects": ["pf_cand_b"], "fill": -1}},
            }
        )
    )
    assert (found["inputs/j"][..., 0].tolist(), found["inputs/j_mask"].all()) == (
        [[5, 6], [-1, -1]],
        True,
    )


@pytest.mark.parametrize("feature", ["x", "same", "x * 2 - x"])
def test_a_null_counts_as_not_finite_through_an_expression(feature):
    path = parquet("a.parquet", x=[1.0, None], jets=[[], [2.0]])
    assert vector(path, feature, "jets[0]", non_finite="drop", define={"same": "x"}) == [[1, 0]]


def test_the_order_of_the_splits_moves_no_event():
    path, fractions = (
        write_root("a.root", {"event": np.arange(300), "x": np.ones(300)}),
        {"train": 0.6, "b": 0.3, "a": 0.1},
    )
    one, other = (
        build({"files": path, "splits": dict(order(fractions.items()))}) for order in (list, sorted)
    )
    for name in fractions:
        assert stored(one, name)["ids/event"].tolist() == stored(other, name)["ids/event"].tolist()


@pytest.mark.parametrize(("stop", "weight"), [(1000, 1), (2, 1), (1, 100)])
def test_entries_that_cut_nothing_leave_the_weights_alone(stop, weight):
    path = write_root("a.root", {"x": [1.0, 2.0], "genWeight": [1.0, 1.0]}, runs=[100])
    builder = build({"samples": {"a": {"files": path, "cross_section": 100}}, "entries": [0, stop]})
    assert set(stored(builder)["weight"].tolist()) == {weight}


def test_max_events_leaves_out_no_sample():
    sizes = {"large": 10_000, "small": 5}
    samples = {
        n: {"files": write_root(f"{n}.root", {"x": np.ones(size)}), "label": n}
        for n, size in sizes.items()
    }
    assert np.bincount(stored(build({"samples": samples}, max_events=100))["label"]).tolist() == [
        99,
        1,
    ]


def test_large_integers_stay_exact_or_are_refused():
    path = parquet(
        "a.parquet", event=pa.array([2**60 + 1, 2**60 + 2], pa.uint64()), big=[[2**62] * 3, [1]]
    )
    assert vector(path, "event % 2**4", "event & 2**1", "2**-1") == [[1, 0, 0.5], [2, 2, 0.5]]
    assert vector(path, "2**70") == [[math.ldexp(1, 70)]] * 2
    with pytest.raises(hep_datasets.Error, match="overflows 64 bits"):
        vector(path, "sum(big)")
