"""Padding, masking and scaling, against the plain version."""

import math
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

import hep_datasets
import plain
from support import (
    assert_same,
    build,
    in_file_order,
    in_train,
    record_of,
    stored,
    toy_events,
    write_root,
)

SCALES = ["minmax", "standard", "robust", "none"]


def random_values(rng, size):
    dtype = rng.choice(["f4", "f8", "i4", "u1", "?", "i8"])
    values = (
        rng.normal(rng.choice([0, 50]), 20, size).clip(0 if dtype == "u1" else -999, 200)
    ).astype(dtype)
    if dtype.startswith("f"):
        values[rng.random(size) < 0.1] = rng.choice([np.nan, np.inf, -np.inf])
    return values


@pytest.mark.parametrize("seed", range(40))
def test_random_recipes(seed):
    rng = np.random.default_rng(seed)
    events = int(rng.integers(30, 90))
    counts = [rng.poisson(rng.choice([0.3, 4]), events) for _ in range(2)]
    columns = {f"f{index}": random_values(rng, events) for index in range(2)}
    columns |= {
        f"c{i}_{j}": ak.unflatten(random_values(rng, counts[i].sum()), counts[i])
        for i in (0, 1)
        for j in (0, 1, 2)
    }
    write_root("a.root", columns, cluster=int(rng.integers(5, 100)))
    lists = {name: ak.to_list(values) for name, values in columns.items()}
    scales = [
        (SCALES[rng.integers(4)], (-1.5, 2) if rng.random() < 0.3 else None) for _ in range(7)
    ]
    pad, fill = float(rng.choice([0, -9, np.nan])), float(rng.choice([7, np.nan]))
    length, cap = ["max", 3, "p70"][seed % 3], [None, 2][seed % 2]

    def features(names, scaling):
        return [
            {"value": name, "scale": kind, "clip": clip}
            for name, (kind, clip) in zip(names, scaling, strict=True)
        ]

    row, matrix = ["c1_0", "f0", "c0_1", "f1"], ["c0_0", "f0", "c0_2"]
    objects = {
        "objects": features(matrix, scales[4:]),
        "length": length,
        "where": "not c0_1 < 5",
        "sort_by": "-c0_2",
    }
    inputs = {
        "row": {"vector": features(row, scales[:4]), "length": cap or "max"},
        "matrix": objects | {"fill": fill},
    }
    builder = build(
        {
            "files": "a.root",
            "inputs": inputs,
            "pad": pad,
            "splits": {"train": 0.7, "test": 0.3},
            "seed": seed,
        }
    )
    found, train = in_file_order(builder), in_train(builder)

    rows = [[lists[name][event] for name in row] for event in range(events)]
    plain.assert_group(found, "row", plain.vector(rows, train, scales[:4], pad, cap))
    kept = [
        sorted(
            [(a, flat, c) for a, b, c in zip(*own, strict=True) if not b < 5],
            key=lambda item: math.inf if math.isnan(item[2]) else -item[2],
        )
        for flat, *own in zip(
            *(lists[name] for name in ("f0", "c0_0", "c0_1", "c0_2")), strict=True
        )
    ]
    sizes = sorted(len(own) for own, fitted in zip(kept, train, strict=True) if fitted)
    places = max(1, {"max": sizes[-1], 3: 3, "p70": sizes[-(-7 * len(sizes) // 10) - 1]}[length])
    plain.assert_group(found, "matrix", plain.objects(kept, train, scales[4:], places, pad, fill))
    assert record_of(builder)["features"]["matrix"]["c0_0"] == {
        "values": sum(map(len, kept)),
        "truncated": sum(len(own[places:]) for own in kept),
        "missing": sum(not plain.is_real(item[0]) for own in kept for item in own[:places]),
    }


@pytest.mark.parametrize("scale", SCALES[:3])
def test_large_offsets_and_any_chunking(scale, monkeypatch):
    values = 1e12 + np.random.default_rng(0).normal(size=3000)
    whole = build({"files": write_root("a.root", {"x": values}), "scale": scale})
    plain.assert_group(
        in_file_order(whole),
        "features",
        plain.vector([[x] for x in values.tolist()], [True] * 3000, [(scale, None)]),
    )
    monkeypatch.setattr("hep_datasets.building.survey.CHUNK_BYTES", 5000)
    monkeypatch.setattr("hep_datasets.building.spill.PART_BYTES", 5000)
    pieces = build({"files": write_root("b.root", {"x": values}, cluster=37), "scale": scale})
    assert pieces.specs == whole.specs
    assert_same(stored(pieces), stored(whole))


def test_quantiles_of_many_values_come_from_a_sample(monkeypatch):
    monkeypatch.setattr("hep_datasets.transform.second_look.QUANTILE_SAMPLE", 5000)
    write_root("a.root", {"x": np.linspace(0, 1, 100_000)})
    (feature,) = build({"files": "a.root", "scale": "robust"}).specs.groups[0].features
    assert 1e-6 < abs(feature.center - 0.5) < 0.03
    assert feature.factor == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("scale", SCALES[:3])
def test_test_events_leave_the_statistics_alone(scale):
    specs = []
    for name, odd in (("a", [1.0]), ("b", [1e9, -1e9, np.nan] * 9)):
        write_root(
            f"{name}.root",
            {"event": np.arange(40), "x": [odd if i % 2 else [i, 3.0][: i % 3] for i in range(40)]},
        )
        recipe = {"files": f"{name}.root", "branches": "x", "scale": scale}
        builder = build(recipe | {"splits": {"train": "event % 2 == 0", "test": "event % 2 == 1"}})
        specs.append(Path(builder.data_dir, "specs.json").read_text())
    assert specs[0] == specs[1]
    assert record_of(builder)["features"]["features"]["x"]["truncated"] == 20 * 25


def test_sentinels_settings_and_what_is_reported(caplog, capsys):
    write_root(
        "a.root",
        {
            "tag": ak.values_astype([[-999.9, 2], [4, -1, 9]], "f4"),
            "same": [5, 5],
            "none": [np.nan] * 2,
        },
    )
    jets = {
        "objects": [{"value": "tag", "missing": [-999.9, -1], "fill": -2}, "tag * 2"],
        "scale": "minmax",
        "length": 2,
    }
    inputs = {
        "jets": jets | {"missing": -2},
        "event": {"vector": ["same", "none"], "scale": "standard"},
    }
    found = in_file_order(build({"files": "a.root", "inputs": inputs, "scale": "none", "pad": 8}))
    np.testing.assert_allclose(
        found["inputs/jets"], [[[-2, 0], [0, 2003.8 / 2007.8]], [[1, 1], [-2, 8]]], rtol=1e-6
    )
    assert (found["inputs/event"].tolist(), found["inputs/event_mask"].tolist()) == (
        [[5, 8]] * 2,
        [[True, False]] * 2,
    )
    assert "pass unscaled: same" in caplog.text
    assert "no finite value in train: none" in caplog.text
    assert (
        "jets: 20.00% of the values are in truncated objects\njets: missing values: tag 2"
        in capsys.readouterr().err
    )


def test_non_finite_events_are_dropped_or_refused():
    write_root(
        "a.root", {"x": [1, np.nan, 3, -9, 5], "pt": [[1.0], [], [np.inf], [], [1, 2, np.nan]]}
    )
    inputs = {
        "event": {"vector": [{"value": "x", "missing": -9}, "pt[5]"]},
        "jets": {"objects": ["pt"], "length": 2},
    }
    builder = build({"files": "a.root", "inputs": inputs, "non_finite": "drop"})
    assert in_file_order(builder)["origin/entry"].tolist() == [0, 3, 4]
    assert [cut["events"] for cut in record_of(builder)["cutflow"]["events"]] == [5, 3]
    assert builder.specs.group("event").features[0].max == 5
    with pytest.raises(
        hep_datasets.Error, match=r"a\.root: inputs\.event\.vector\[0\]: x is not finite.*entry 1"
    ):
        build({"files": "a.root", "inputs": inputs, "non_finite": "error"})


def test_order_and_names_of_columns():
    write_root("a.root", toy_events(50))
    features = ["MET_pt", "Muon_*", {"pattern": "n*"}, {"value": "Muon_pt", "scale": "none"}]
    specs = build(
        {"files": "a.root", "exclude": "*mass", "inputs": {"a": {"vector": features, "length": 2}}}
    ).specs
    expected = (
        "MET_pt Muon_eta[0] Muon_eta[1] Muon_phi[0] Muon_phi[1] nJet nMuon Muon_pt[0] Muon_pt[1]"
    )
    assert specs.columns("a") == expected.split()


@pytest.mark.parametrize(
    ("group", "message"),
    [
        (
            {"objects": ["Jet_pt", "Muon_pt"]},
            "inputs.a: Jet_pt and Muon_pt are lists of different lengths",
        ),
        (
            {"objects": ["Jet_pt"], "where": "Muon_pt > 1"},
            "Jet_pt and Muon_pt > 1 are lists of different",
        ),
        ({"objects": ["MET_pt"]}, "none of these is a list"),
        ({"objects": ["Jet_pt"], "length": 5_000_000}, "limit is 4,000,000"),
        ({"vector": ["Jet_*pt"]}, r"write \{pattern: 'Jet_\*pt'\}"),
        ({"vector": ["MET_pt", "MET_pt"]}, "in this group twice"),
        ({"vector": [{"value": "MET_pt * 1e300", "scale": "none"}]}, "too large for a float32"),
    ],
)
def test_refused_groups(group, message):
    with pytest.raises(hep_datasets.Error, match=message):
        build({"files": write_root("a.root", toy_events(20)), "inputs": {"a": group}})


def test_doubly_jagged_branches_need_a_reduction(shared):
    recipe = {"files": str(shared / "samples/root/uproot-vectorVectorDouble.root")}
    with pytest.raises(hep_datasets.Error, match=r"objects\[0\]: x is doubly jagged.*sum\(x\)"):
        build(recipe | {"inputs": {"a": {"objects": ["x"]}}})
    found = in_file_order(
        build(recipe | {"inputs": {"a": {"objects": ["count(x)"], "scale": "none"}}})
    )
    assert (
        found["inputs/a_mask"].sum(axis=1).tolist()
        == ak.num(uproot.open(recipe["files"])["t"]["x"].array()).to_list()
    )


def test_one_huge_event_is_refused_under_max_and_fine_with_a_length():
    write_root("a.root", {"hits": ak.unflatten(np.ones(100_002), [1, 100_000, 1])})
    with pytest.raises(
        hep_datasets.Error, match=r"a\.root: .*hits has 100,000 items.*length such as.*entry 1"
    ):
        build({"files": "a.root"})
    assert build(
        {"files": "a.root", "inputs": {"a": {"objects": ["hits"], "length": "p60"}}}
    ).specs.group().shape == (
        1,
        1,
    )
