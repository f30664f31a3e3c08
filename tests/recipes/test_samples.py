"""Labels, weights, splits, and files that differ."""

import shutil

import awkward as ak
import numpy as np
import pytest
import tensorflow_datasets as tfds

import hep_datasets
from support import build, in_file_order, record_of, stored, toy_events, write_root

FRACTIONS = {"train": 0.6, "validation": 0.2, "test": 0.2}


def two_samples(**keys):
    files = {
        name: write_root(f"{name}.root", toy_events(200, seed, 200 * seed))
        for seed, name in enumerate("ab")
    }
    return {
        "samples": {name: {"files": file} | keys.get(name, {}) for name, file in files.items()},
        "branches": "MET_pt",
    }


@pytest.mark.parametrize(
    ("labels", "classes", "expected", "names"),
    [
        (("sig", "bkg"), None, [1, 0], ["bkg", "sig"]),
        (("sig", "bkg"), ["sig", "other", "bkg"], [0, 2], ["sig", "other", "bkg"]),
        ((5, -1), None, [5, -1], None),
        ((125.1, 0), None, [125.1, 0.0], None),
        ((13, 11), [11, 13], [1, 0], ["11", "13"]),
    ],
)
def test_labels_of_samples(labels, classes, expected, names):
    recipe = two_samples(a={"label": labels[0]}, b={"label": labels[1]}) | (
        {"classes": classes} if classes else {}
    )
    builder = build(recipe)
    np.testing.assert_array_equal(
        in_file_order(builder)["label"], np.repeat(expected, 200), strict=True
    )
    assert (
        getattr(builder.info.features["label"], "names", None)
        == names
        == (list(builder.specs.classes or ()) or None)
    )


def test_labels_of_events():
    columns = {
        "x": [1.0, 2.0, 3.0],
        "is_q": [1, 0, 0],
        "is_b": [0, 1, 1],
        "mass": np.array([1.5, 2, 3], "f4"),
    }
    recipe = {"files": write_root("a.root", columns)}
    builder = build(recipe | {"label": ["is_q", "is_b"]})
    assert (in_file_order(builder)["label"].tolist(), builder.specs.classes) == (
        [1, 0, 0],
        ("is_b", "is_q"),
    )
    assert builder.specs.columns() == ["mass", "x"]
    np.testing.assert_array_equal(
        in_file_order(build(recipe | {"label": "mass"}))["label"], columns["mass"], strict=True
    )
    assert in_file_order(build(recipe | {"label": "x > 1", "classes": ["low", "high"]}))[
        "label"
    ].tolist() == [0, 1, 1]
    for keys, message in [
        ({"label": ["is_q", "x > 2"]}, r"none of the one-hot labels is true.*entry 1"),
        ({"label": ["is_b", "x < 3"]}, r"more than one.*entry 1"),
        ({"label": "x", "classes": ["a", "b"]}, r"2.0 is none of the classes' values.*entry 1"),
        ({"label": "log(x - 2)"}, r"not finite.*entry 0"),
    ]:
        with pytest.raises(hep_datasets.Error, match=rf"a\.root: label: .*{message}"):
            build(recipe | keys)


def test_a_wildcard_over_truth_is_warned_of_only_with_labels(caplog):
    columns = {
        name: [1.0, 2.0]
        for name in ("GenJet_pt", "genWeight", "Jet_hadronFlavour", "LHE_HT", "energy", "y")
    }
    build({"files": write_root("a.root", columns)})
    assert "truth" not in caplog.text
    build({"files": "a.root", "label": "y"})
    assert "exclude them: GenJet_pt, Jet_hadronFlavour, LHE_HT, genWeight\n" in caplog.text


@pytest.mark.parametrize("source", ["events", "runs", "given", "max_events", "own generator"])
def test_weights_and_cutflow(source, capsys):
    files = [toy_events(300, seed) for seed in (0, 1)]
    files[1]["MET_pt"][:] = 0  # it loses every event, and still counts
    for index, columns in enumerate(files):
        write_root(
            f"{index}.root", columns, cluster=50, runs=None if source == "events" else [1000, 500]
        )
    write_root("skimmed.root", {"x": np.zeros(0)}, runs=[7000] if source != "events" else None)
    sample = {"files": "*.root", "cross_section": 2.5} | (
        {"sum_weights": 77} if source in ("given", "max_events") else {}
    )
    recipe = {
        "samples": {"s": sample},
        "luminosity": 40,
        "weight": "1 + nJet",
        "select": ["MET_pt > 20", "nJet > 1"],
    }
    recipe |= {"generator_weight": "sign(genWeight)"} if source == "own generator" else {}
    builder = build(recipe, max_events=200 if source == "max_events" else None)

    read = slice(100 if source == "max_events" else 300)
    met, generated = (
        np.concatenate([file[name][read] for file in files]).astype(float)
        for name in ("MET_pt", "genWeight")
    )
    jets = np.concatenate([ak.num(file["Jet"])[read].to_numpy() for file in files])
    generated = np.sign(generated) if source == "own generator" else generated
    weights = (
        (1 + jets)
        * 2.5
        * 40
        * generated
        / {"runs": 10_000, "given": 77}.get(source, generated.sum())
    )
    steps = [met >= 0, met > 20, (met > 20) & (jets > 1)]
    np.testing.assert_allclose(in_file_order(builder)["weight"], weights[steps[-1]], rtol=1e-6)
    assert (weights[steps[-1]] < 0).any()
    cutflow = record_of(builder)["cutflow"]["s"]
    assert [(cut["events"], cut["weighted"]) for cut in cutflow] == [
        (s.sum(), pytest.approx(weights[s].sum())) for s in steps
    ]
    assert f"{cutflow[2]['weighted']:,.6g}" in capsys.readouterr().err
    assert not {"genWeight", "nJet"} & set(builder.specs.columns())


def test_balance_and_supervised_weights():
    recipe = two_samples(a={"label": "a", "cross_section": 900}, b={"label": "b", "weight": "2"})
    builder = build(recipe | {"balance": True, "splits": FRACTIONS})
    for split in FRACTIONS:
        found = stored(builder, split)
        totals = [found["train_weight"][found["label"] == label].sum() for label in (0, 1)]
        assert totals == pytest.approx([len(found["label"]) / 2] * 2, rel=1e-5)
        assert (np.sign(found["train_weight"]) == np.sign(found["weight"])).all()
    inputs, _, weights = tfds.as_numpy(
        builder.as_dataset("test", as_supervised=True, batch_size=-1)
    )
    assert (set(inputs), weights.tolist()) == (
        {"features", "features_mask"},
        found["train_weight"].tolist(),
    )


def splits_of(builder):
    return {
        int(event): split
        for split in builder.info.splits
        for event in stored(builder, split)["observers/event"]
    }


@pytest.mark.parametrize("identifiers", [["run", "event"], []])
def test_adding_moving_or_reordering_files_moves_no_event(identifiers, tmp_path):
    for seed, name in enumerate("abc"):
        write_root(f"{name}.root", toy_events(1000, seed, 1000 * seed))
    recipe = {
        "splits": FRACTIONS,
        "identifiers": identifiers,
        "observers": "event",
        "branches": "MET_pt",
    }
    before = splits_of(build(recipe | {"files": ["a.root", "b.root"]}))
    (tmp_path / "moved").mkdir()
    after = splits_of(
        build(recipe | {"files": ["c.root", shutil.move("b.root", "moved"), "a.root"]})
    )
    assert before.items() <= after.items()
    assert [list(after.values()).count(name) / 3000 for name in FRACTIONS] == pytest.approx(
        [0.6, 0.2, 0.2], abs=0.03
    )
    assert splits_of(build(recipe | {"files": "a.root", "seed": 1})).items() - before.items()


def test_rows_of_one_event_stay_together_whatever_their_types(caplog):
    for name, dtype in (("a", "u4"), ("b", "i8")):
        write_root(
            f"{name}.root", {"event": np.arange(2000, dtype=dtype) % 7, "x": np.arange(2000.0)}
        )
    recipe = {"splits": {"train": 0.5, "test": 0.5}, "observers": "event"}
    builder = build(recipe | {"files": "*.root"})
    train, test = (set(stored(builder, split)["ids/event"].tolist()) for split in ("train", "test"))
    assert (train | test, train & test) == (set(range(7)), set())
    assert splits_of(build(recipe | {"files": "a.root"})) == splits_of(builder)
    assert "repeat the same identifiers (event)" in caplog.text


def test_splits_by_expression_and_by_file(caplog):
    recipe = two_samples() | {"observers": "event"}
    builder = build(
        recipe
        | {"splits": {"train": "event % 10 < 7", "test": "event % 10 > 7", "none": "event > 999"}}
    )
    assert splits_of(builder) == {
        i: "train" if i % 10 < 7 else "test" for i in range(400) if i % 10 != 7
    }
    assert "40 events meet no split's expression" in caplog.text
    assert "the split none is empty" in caplog.text
    with pytest.raises(
        hep_datasets.Error, match="none is empty and was left out: no event meets event > 999"
    ):
        builder.as_data_source("none[:10%]")
    with pytest.raises(hep_datasets.Error, match=r"splits: .*both train and test.*entry 5"):
        build(recipe | {"splits": {"train": "event < 6", "test": "event > 4"}})
    by_file, alone = {"train": "b.root", "test": ["a.root"]}, {"observers": "event"}
    for variant in (
        recipe | {"splits": {"files": by_file}},
        alone | {"splits": {"files": by_file}},
        alone | {"files": by_file},
    ):
        assert splits_of(build(variant)) == {i: "test" if i < 200 else "train" for i in range(400)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"select": "MET_pt < 0"}, "no events are left"),
        ({"splits": {"train": "event > 999", "test": "true"}}, "train split is empty"),
    ],
)
def test_nothing_to_fit_on_shows_the_cutflow(keys, message):
    with pytest.raises(hep_datasets.Error, match=rf"(?s){message}.*a +all events +200"):
        build(two_samples() | keys)


def test_types_are_promoted_without_loss():
    write_root(
        "a.root",
        {
            "event": np.array([2**64 - 1], "u8"),
            "n": np.array([4e9], "u4"),
            "x": np.array([0.1], "f4"),
        },
    )
    write_root(
        "b.root",
        {
            "event": np.array([2**53 + 1], "i8"),
            "n": np.array([-1], "i2"),
            "x": np.array([2**30 + 1], "i4"),
        },
    )
    found = in_file_order(build({"files": "*.root", "observers": ["n", "x"]}))
    assert found["ids/event"].tolist() == [2**64 - 1, 2**53 + 1]
    assert (found["observers/n"].tolist(), found["observers/x"].tolist()) == (
        [4 * 10**9, -1],
        [np.float32(0.1), 2**30 + 1],
    )
    write_root("c.root", {"event": np.array([-1]), "n": [1], "x": [1.0]})
    with pytest.raises(hep_datasets.Error, match=r"c\.root: event has to be held as uint64.*-1"):
        build({"files": "*.root"})


def test_renamed_and_absent_branches(caplog):
    jets = {"pt": [[1.0, 2.0]], "id": [[True, True]], "new": [[5.0, 6.0]]}
    write_root("a.root", {"MET": [1.0], "HLT": [True], "extra": [3.0], "Jet": ak.zip(jets)})
    write_root("b.root", {"PFMET": [2.0], "Jet": ak.zip({"pt": [[3.0]]})})
    recipe = {
        "samples": {"a": {"files": "a.root"}, "b": {"files": "b.root", "rename": {"PFMET": "MET"}}},
        "scale": "none",
    }
    inputs = {
        "event": {"vector": ["MET", "HLT", "sum(Jet_id)", {"value": "extra * 2", "fill": -1}]},
        "jets": {"objects": ["Jet_pt", "Jet_id", {"value": "Jet_new", "fill": -2}]},
    }
    found = in_file_order(build(recipe | {"inputs": inputs}))
    assert found["inputs/event"].tolist() == [[1, 1, 2, 6], [2, 0, 0, -1]]
    assert found["inputs/event_mask"][1].tolist() == [True, True, True, False]
    assert found["inputs/jets"].tolist() == [[[1, 1, 5], [2, 1, 6]], [[3, 0, -2], [0, 0, 0]]]
    assert "taken as False in files that lack them" in caplog.text
    with pytest.raises(hep_datasets.Error, match=r"no branch 'Jet_new' in .*b\.root"):
        build(recipe)  # the pattern is resolved across both files
    with pytest.raises(hep_datasets.Error, match="ragged keeps no masked value"):
        build(recipe | {"inputs": inputs, "storage": "ragged"})
    write_root("b.root", {"PFMET": [[2.0]]})
    with pytest.raises(
        hep_datasets.Error, match=r"'MET' is float64\[\] in .*b\.root.*but float64 in .*a\.root"
    ):
        build(recipe | {"branches": "MET"})


def test_entries_run_through_the_files_of_a_sample():
    recipe = two_samples(a={"entries": [150, 260], "files": ["a.root", "b.root"]})
    del recipe["samples"]["b"]
    found = in_file_order(build(recipe))
    assert found["ids/event"].tolist() == list(range(150, 260))
    assert found["origin/entry"].tolist() == [*range(150, 200), *range(60)]
