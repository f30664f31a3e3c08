"""Targets, against plain loops over the events."""

from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

import hep_datasets
from support import (
    assert_same,
    build,
    by_origin,
    command,
    events_in,
    in_file_order,
    joined,
    record_of,
    toy_events,
    write_root,
)

JETS = {"objects": ["Jet_pt", "Jet_eta"], "where": "abs(Jet_eta) < 2", "sort_by": "-Jet_pt"}


def simulation(path="mc.root", events=400, seed=0):
    """Toy events with truth. Jet_pt is rounded, so that sorting meets ties."""
    rng = np.random.default_rng(seed)
    columns = toy_events(events, seed)
    jets = columns["Jet"]
    counts = ak.num(jets)
    size = int(ak.sum(counts))
    fields = {
        "pt": ak.values_astype(np.round(jets.pt / 20) * 20, "f4"),
        "eta": jets.eta,
        "flavour": ak.unflatten(rng.choice([0, 4, 5, 15], size).astype("u1"), counts),
        "barcode": ak.unflatten(2**53 + 1 + 2 * np.arange(size), counts),
        "matched": ak.unflatten(rng.random(size) < 0.5, counts),
    }
    truth = {
        "truth_mass": rng.normal(170, 10, events).astype("f4"),
        "truth_charge": rng.choice([-1, 1], events).astype("i1"),
        "is_top": rng.random(events) < 0.5,
    }
    return write_root(path, columns | {"Jet": ak.zip(fields)} | truth, cluster=90)


def collisions(path="data.root"):
    return write_root(path, toy_events(60, seed=5, first=1000))


def chosen_jets(event, length):
    """The positions of the jets that JETS keeps, in its order."""
    central = [index for index, eta in enumerate(event.Jet_eta) if abs(eta) < 2]
    return sorted(central, key=lambda index: -event.Jet_pt[index])[:length]


def padded(lists, length, pad):
    """None stands for a value that is masked."""
    rows = [(list(items) + [None] * length)[:length] for items in lists]
    values = [[pad if item is None else item for item in row] for row in rows]
    return values, [[item is not None for item in row] for row in rows]


def assert_target(columns, name, dtype, expected):
    values, mask = expected
    np.testing.assert_array_equal(columns[f"targets/{name}"], np.array(values, dtype), strict=True)
    np.testing.assert_array_equal(columns[f"targets/{name}_mask"], np.array(mask), strict=True)


@pytest.mark.parametrize("length", [3, "max", "p60"])
def test_truth_stays_aligned_with_a_cut_and_sorted_group(length, monkeypatch):
    monkeypatch.setattr("hep_datasets.building.survey.CHUNK_BYTES", 20_000)
    targets = {
        "flavour": {"value": "Jet_flavour", "of": "jets", "classes": [5, 4, 0]},
        "barcode": {"value": "Jet_barcode", "of": "jets"},
        "matched": {"value": "Jet_matched", "of": "jets"},
        "pair": {"value": ["Jet_flavour", "truth_charge"], "of": "jets", "pad": -9},
    }
    builder = build(
        {
            "files": simulation(),
            "select": "MET_pt > 5",
            "inputs": {"jets": JETS | {"length": length, "scale": "none"}},
            "targets": targets,
            "splits": {"train": 0.6, "test": 0.4},
        }
    )
    columns = in_file_order(builder)
    places = columns["inputs/jets"].shape[1]
    events = [event for event in events_in("mc.root") if event.MET_pt > 5]

    def per_jet(value, pad):
        lists = [[value(event, jet) for jet in chosen_jets(event, places)] for event in events]
        return padded(lists, places, pad)

    pt, is_jet = per_jet(lambda event, jet: event.Jet_pt[jet], 0)
    assert columns["inputs/jets"][..., 0].tolist() == pt
    assert columns["inputs/jets_mask"].tolist() == is_jet
    position = {5: 0, 4: 1, 0: 2}
    flavours = per_jet(lambda event, jet: position.get(event.Jet_flavour[jet]), -1)
    assert_target(columns, "flavour", "int64", flavours)
    assert_target(columns, "barcode", "int64", per_jet(lambda e, jet: e.Jet_barcode[jet], -1))
    assert_target(columns, "matched", "bool", per_jet(lambda e, jet: e.Jet_matched[jet], False))
    first = per_jet(lambda event, jet: event.Jet_flavour[jet], -9)
    second = per_jet(lambda event, jet: event.truth_charge, -9)
    pairs = [np.stack([first[part], second[part]], axis=-1) for part in (0, 1)]
    assert_target(columns, "pair", "int16", pairs)

    taus = int(np.sum(is_jet)) - int(np.sum(flavours[1]))
    record = record_of(builder)
    assert record["targets"]["flavour"]["Jet_flavour"]["missing"] == taus > 0
    assert any("targets.flavour" in line and "classes" in line for line in record["warnings"])
    if length == 3:
        assert record["without_class"] == {"flavour": taus}


def test_each_form_of_a_target_and_what_does_not_reach_it():
    targets = {
        "mass": "truth_mass",
        "narrow": {"value": "truth_mass", "dtype": "float16"},
        "leading": "Jet_barcode[0]",
        "vector": ["truth_mass", "MET_pt * 2"],
        "one": ["truth_charge"],
        "list": {"value": "Jet_flavour", "length": 2},
        "measured": {"value": "Muon_pt", "length": "max", "pad": float("nan")},
        "charge": {"value": "truth_charge", "classes": [1, -1]},
        "id": "event",
    }
    top = {"scale": "standard", "clip": 1, "pad": 7, "fill": 3}
    recipe = top | {"files": simulation(), "branches": "nJet", "targets": targets}
    columns = in_file_order(build(recipe))
    events = events_in("mc.root")
    everywhere = [True] * len(events)
    masses = [event.truth_mass for event in events]
    assert_target(columns, "mass", "float32", (masses, everywhere))
    assert_target(columns, "narrow", "float16", (masses, everywhere))
    leading, has_jet = padded([event.Jet_barcode for event in events], 1, -1)
    assert_target(columns, "leading", "int64", (np.ravel(leading), np.ravel(has_jet)))
    vectors = [[event.truth_mass, event.MET_pt * 2] for event in events]
    assert_target(columns, "vector", "float64", padded(vectors, 2, 0))
    assert_target(columns, "one", "int8", padded([[e.truth_charge] for e in events], 1, -1))
    assert_target(columns, "list", "uint8", padded([e.Jet_flavour for e in events], 2, 0))
    most_muons = max(event.nMuon for event in events)
    muons = padded([event.Muon_pt for event in events], most_muons, np.nan)
    assert_target(columns, "measured", "float32", muons)
    charges = [[1, -1].index(event.truth_charge) for event in events]
    assert_target(columns, "charge", "int64", (charges, everywhere))
    assert_target(columns, "id", "uint64", (range(len(events)), everywhere))


def test_missing_values_and_texts():
    Path("a.csv").write_text("x,y,kind\n1,-999,b\n2,,light\n3,nan,c\n4,0.5,\n")
    targets = {"y": "y", "kind": {"value": "kind", "classes": ["light", "b"]}}
    recipe = {"files": "a.csv", "targets": targets, "missing": -999, "non_finite": "drop"}
    builder = build(recipe)
    columns = in_file_order(builder)
    assert builder.specs.columns() == ["x"]
    assert_target(columns, "y", "float64", ([0, 0, 0, 0.5], [False, False, False, True]))
    assert_target(columns, "kind", "int64", ([1, 0, -1, -1], [True, True, False, False]))
    assert record_of(builder)["without_class"] == {"kind": 1}


TRUTH = {
    "flavour": {"value": "Jet_flavour", "of": "jets", "classes": [0, 4, 5, 15]},
    "matched": {"value": "Jet_matched", "of": "jets"},
    "list": {"value": "Jet_barcode", "length": 2},
    "mass": "truth_mass",
    "is_top": "is_top",
}
RECIPE = {"inputs": {"jets": JETS | {"length": 4}}, "targets": TRUTH}


def assert_no_truth(columns):
    for name, pad in {"flavour": -1, "matched": 0, "list": -1, "mass": 0, "is_top": 0}.items():
        assert not columns[f"targets/{name}_mask"].any()
        assert (columns[f"targets/{name}"] == pad).all()
    assert columns["inputs/jets_mask"].any()


def test_a_sample_that_lacks_the_truth_has_it_masked(caplog):
    alone = in_file_order(build(RECIPE | {"files": simulation(), "scale": "none"}))
    samples = {"mc": {"files": "mc.root"}, "data": {"files": collisions()}}
    both = in_file_order(build(RECIPE | {"samples": samples, "scale": "none"}))
    is_data = both["origin/file"] == 1
    assert is_data.sum() == 60
    assert_no_truth({name: values[is_data] for name, values in both.items()})
    assert_same({name: values[~is_data] for name, values in both.items()}, alone)
    assert "targets are masked in files that lack" in caplog.text
    assert "taken as False" not in caplog.text


def test_frozen_specs_and_transform_carry_the_targets():
    trained = build(RECIPE | {"files": simulation()})
    expected = in_file_order(trained)
    for recipe in (RECIPE, {}):
        frozen = recipe | {"specs": trained.data_dir}
        assert_same(in_file_order(build(frozen | {"files": "mc.root"})), expected)
        assert_no_truth(in_file_order(build(frozen | {"files": collisions()})))
    streamed = hep_datasets.stream({"files": "mc.root"}, specs=trained.specs)
    assert_same(by_origin(joined(streamed)), expected)

    specs = hep_datasets.Specs.load(trained.data_dir)
    for path, check in (("mc.root", None), ("data.root", assert_no_truth)):
        events = uproot.open(path)["Events"].arrays()
        tensors = {f"inputs/{name}": values for name, values in specs.transform(events).items()}
        for name, values in specs.transform(events, targets=True).items():
            tensors[f"targets/{name}"] = values
        if check:
            check(tensors)
        else:
            assert len(tensors) == 12
            assert_same(tensors, {name: expected[name] for name in tensors})

    added = {"eta": {"value": "Jet_eta", "of": "jets"}}
    more = build({"files": "mc.root", "specs": trained.data_dir, "targets": added})
    assert_same(
        {"mask": in_file_order(more)["targets/eta_mask"]}, {"mask": expected["inputs/jets_mask"]}
    )
    for changed, message in (
        ({"mass": "MET_pt"}, "targets.mass: the specs have it as truth_mass"),
        ({"flavour": TRUTH["flavour"] | {"classes": [5, 4]}}, "fitted with classes"),
        ({"new": {"value": "Jet_pt", "length": "max"}}, "must be a number"),
    ):
        with pytest.raises(hep_datasets.Error, match=message):
            build({"files": "mc.root", "specs": trained.data_dir, "targets": changed})


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"weight": "2"}, None),
        ({"targets": {"mass": "truth_mass"}, "weight": "2"}, ("inputs", "targets", "weight")),
        (
            {"targets": {"mass": "truth_mass"}, "label": "nJet > 1", "balance": True},
            ("inputs", "label", "train_weight"),
        ),
    ],
)
def test_the_label_or_else_the_targets_are_supervised(keys, expected):
    assert build({"files": simulation()} | keys).info.supervised_keys == expected


def test_the_top_level_missing_reaches_frozen_targets():
    path = write_root("gaps.root", {"x": [1.0, 2.0, 3.0], "truth": [-999, 7, 5]})
    targets = {"plain": "truth", "own": {"value": "truth", "missing": 7}}
    trained = build({"files": path, "targets": targets})
    frozen = {"files": path, "specs": trained.data_dir, "missing": -999, "pad": 9}
    for recipe in (frozen, frozen | {"targets": targets}):
        found = in_file_order(build(recipe))
        assert found["targets/plain"].tolist() == [-1, 7, 5]
        assert found["targets/plain_mask"].tolist() == [False, True, True]
        assert found["targets/own"].tolist() == [-999, -1, 5]


def test_supervised_pairs_and_the_default_features(caplog):
    recipe = {"files": simulation(), "targets": {"mass": "truth_mass"}}
    builder = build(recipe)
    assert "truth_mass" not in builder.specs.columns()
    assert "give the label away" in caplog.text
    inputs, targets = next(iter(builder.as_dataset("train", as_supervised=True, batch_size=8)))
    assert (set(inputs), set(targets)) == ({"features", "features_mask"}, {"mass", "mass_mask"})
    Path("r.yaml").write_text("{files: mc.root, targets: {mass: truth_mass}}")
    assert "targets/mass" in command("build", "r.yaml", "--dry-run").stdout


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("Jet_flavour", r"targets\.t: 'Jet_flavour' is a list per event; write"),
        ("truth_mas", r"targets\.t: no branch 'truth_mas'.*truth_mass"),
        ("1 +", r"targets\.t: '1 \+' is not a valid expression"),
        ({"value": "Muon_pt", "of": "jets"}, r"targets\.t: Jet_pt and Muon_pt are lists of diff"),
        ({"value": "Jet_pt", "of": "jet"}, r"targets\.t\.of: .*Did you mean 'jets'"),
        ({"value": "Jet_pt", "of": "jets", "length": 2}, "the length of the group"),
        ({"value": "truth_mass", "length": 2}, "not a list per event"),
        ({"value": "truth_mass", "dtype": "int32"}, r"mc\.root.*does not fit in int32.*entry 0"),
        ({"value": "Jet_barcode", "of": "jets", "dtype": "float64"}, "does not fit in float64"),
        ({"value": "truth_mass * 1e3", "dtype": "float16"}, "does not fit in float16"),
        ({"value": "Jet_flavour", "of": "jets", "pad": -1}, "pad .* does not fit in uint8"),
        ({"value": "truth_charge", "classes": ["a", "b"]}, "is a number; list its values"),
        ({"value": "truth_charge", "classes": [1, 1.0]}, "differ from each other"),
        ({"value": "is_top", "classes": [0, 1], "dtype": "float32"}, "int32 or int64"),
        ({"value": "truth_mass", "scale": "none"}, "unknown key 'scale'"),
        ({"of": "jets"}, "'value' is required"),
        ({"value": "Jet_pt", "length": 5_000_000}, r"targets\.t: an example would hold"),
    ],
)
def test_a_wrong_target_is_explained(target, message):
    with pytest.raises(hep_datasets.Error, match=message):
        build({"files": simulation(events=30), "inputs": {"jets": JETS}, "targets": {"t": target}})
