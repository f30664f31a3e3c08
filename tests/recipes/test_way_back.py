"""Frozen specs, inference, and the exports."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
import uproot

import hep_datasets
from support import assert_same, build, command, events_in, in_file_order, toy_events, write_root

JETS = {
    "objects": ["log(Jet_pt)", {"value": "Jet_eta", "fill": -3}],
    "where": "Jet_pt > 20",
    "sort_by": "-Jet_pt",
    "length": 4,
}
RECIPE = {
    "define": {"HT": "sum(Jet_pt)"},
    "select": "nJet > 0",
    "inputs": {"event": {"vector": ["MET_pt", "HT", "HLT", "Muon_pt[0]"], "pad": -1}, "jets": JETS},
    "scale": "standard",
    "clip": 3,
    "label": "truth",
    "classes": ["b", "s"],
    "weight": "genWeight",
    "balance": True,
}


def written(path, seed, leave_out=()):
    events = toy_events(200, seed) | {"HLT": np.arange(200) % 3 == 0, "truth": np.arange(200) % 2}
    events["MET_pt"][::9] = np.resize([np.nan, np.inf, -np.inf], 23)
    events["Jet"] = ak.with_field(
        events["Jet"], ak.where(events["Jet"].eta > 2, np.float32("nan"), events["Jet"].eta), "eta"
    )
    return write_root(
        path, {name: values for name, values in events.items() if name not in leave_out}
    )


@pytest.fixture
def trained():
    return build(RECIPE | {"files": written("mc.root", 0)})


def inputs_of(columns):
    return {
        name.removeprefix("inputs/"): values
        for name, values in columns.items()
        if name.startswith("inputs/")
    }


def test_transform_gives_what_the_build_stored(trained):
    specs, events = (
        hep_datasets.Specs.load(Path(trained.data_dir, "specs.json")),
        uproot.open("mc.root")["Events"].arrays(),
    )
    assert specs == trained.specs
    keep = specs.passes(events)
    assert 0 < keep.sum() < 200
    assert_same(
        {name: values[keep] for name, values in specs.transform(events).items()},
        inputs_of(in_file_order(trained)),
    )
    assert specs.transform({name: events[name][:0] for name in events.fields})["jets"].shape == (
        0,
        4,
        2,
    )
    with pytest.raises(hep_datasets.Error, match="no branch 'MET_pt'"):
        specs.transform(ak.without_field(events, "MET_pt"))


def test_inverse_gives_physical_units():
    columns = toy_events(50)
    builder = build(
        {
            "files": write_root("a.root", columns),
            "inputs": {"jets": {"objects": ["Jet_pt"]}, "row": {"vector": ["Jet_eta"]}},
        }
    )
    back = builder.specs.inverse(inputs_of(in_file_order(builder)))
    assert ak.all(
        ak.isclose(
            ak.drop_none(ak.nan_to_none(ak.from_regular(back["jets"][..., 0]))),
            columns["Jet"].pt,
            atol=1e-4,
        )
    )
    assert ak.all(
        ak.isclose(
            ak.drop_none(ak.nan_to_none(ak.from_regular(back["row"]))),
            columns["Jet"].eta,
            atol=1e-5,
        )
    )
    example = builder.as_data_source("train")[0]
    np.testing.assert_array_equal(
        builder.specs.inverse(example["inputs"])["jets"], back["jets"][example["origin"]["entry"]]
    )


@pytest.mark.parametrize("recipe", [RECIPE, {"select": "nJet > 0"}], ids=["same recipe", "bare"])
def test_frozen_specs_on_collision_data(trained, recipe):
    path = written("data.root", 1, leave_out=("genWeight", "truth", "HLT"))
    builder = build(recipe | {"files": path, "specs": trained.data_dir, "splits": {"test": 1}})
    found, events = in_file_order(builder), uproot.open(path)["Events"].arrays()
    assert not {"label", "weight", "train_weight"} & set(found)
    assert builder.specs.groups == trained.specs.groups
    assert_same(inputs_of(found), trained.specs.transform(events[events.nJet > 0]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale": "minmax"}, "scale MET_pt differently"),
        ({"define": {"HT": "max(Jet_pt)"}}, r"define\.HT: the specs were fitted with"),
        ({"classes": ["s", "b"]}, "classes: the specs have"),
        ({"inputs": RECIPE["inputs"] | {"jets": JETS | {"length": 5}}}, "fitted with length = 4"),
        ({"inputs": RECIPE["inputs"] | {"event": {"vector": ["MET_pt"]}}}, "they have 'HT'"),
        (
            {"inputs": RECIPE["inputs"] | {"event": {"vector": ["HT", "MET_pt"]}}},
            "in another order",
        ),
    ],
)
def test_a_recipe_that_contradicts_its_specs(trained, change, message):
    with pytest.raises(hep_datasets.Error, match=message):
        build(RECIPE | {"files": "mc.root", "specs": trained.data_dir} | change)


def test_specs_keep_renames_and_settings():
    columns = {"pt": [1.0, 2.0, 3.0], "pt_nom": [11.0, -10.0, np.nan], "HLT_v2": [True, True, True]}
    recipe = {"files": write_root("a.root", columns), "missing": -999, "pad": -1}
    inputs = {"e": {"vector": [{"value": "pt", "missing": -10, "scale": "none"}], "pad": -2}}
    rest = {
        "rename": {"pt_nom": "pt", "HLT_v2": "HLT"},
        "select": "HLT",
        "non_finite": "drop",
        "inputs": inputs,
    }
    builder = build(recipe | rest)
    assert in_file_order(builder)["inputs/e"].tolist() == [[11], [-2]]
    assert in_file_order(build(recipe, specs=builder.data_dir))["inputs/e"].tolist() == [[11], [-2]]
    assert builder.specs.transform(columns)["e"].tolist() == [[11], [-2], [-2]]
    assert builder.specs.passes(columns).tolist() == [True, True, False]
    renamed = build({"files": "a.root", "rename": {"pt_nom": "pt"}, "branches": "pt"})
    assert "read pt from pt_nom" in command("export", renamed.data_dir, "--to", "cmssw").stderr
    with pytest.raises(hep_datasets.Error, match="rename: no branch 'pt_nmo'"):
        build({"samples": {"a": {"files": "a.root"}}, "rename": {"pt_nmo": "pt"}})


def test_a_mask_stays_a_mask_however_it_is_given(caplog):
    jets = {"Jet_pt": [[10.0, 20.0, 30.0], []], "Jet_good": [[False, False, True], []]}
    numbered = jets | {"Jet_good": [[0, 0, 1], []]}
    inputs = {"e": {"vector": ["sum(Jet_pt[Jet_good])", "count(Jet_good)"], "scale": "none"}}
    builder, expected = (
        build({"files": write_root("a.root", jets), "inputs": inputs}),
        [[30, 1], [0, 0]],
    )
    for events in (jets, numbered, uproot.open("a.root")["Events"].arrays(library="np")):
        assert builder.specs.transform(events)["e"].tolist() == expected
    assert builder.specs.transform({"Jet_pt": [[]], "Jet_good": [[]]})["e"].tolist() == [[0, 0]]
    frozen = build(files=write_root("b.root", numbered), specs=builder.data_dir)
    assert in_file_order(frozen)["inputs/e"].tolist() == expected
    builder.specs.transform({"Jet_pt": [[1.0]]})
    assert "no branch 'Jet_good', so it is taken as False" in caplog.text
    for events, message in [
        (jets | {"Jet_good": [[0, 0, 2], []]}, "its value 2"),
        (ak.Array(jets)[0], "expected an"),
    ]:
        with pytest.raises(hep_datasets.Error, match=message):
            builder.specs.transform(events)


def test_a_measured_length_drops_the_same_events_everywhere():
    columns = {"pt": [[1.0, 2.0]] * 9 + [[1.0, 2.0, 3.0, np.nan]]}
    inputs = {"jets": {"objects": ["pt"], "length": "p50"}}
    builder = build(
        {"files": write_root("a.root", columns), "non_finite": "drop", "inputs": inputs}
    )
    again = build(files="a.root", specs=builder.data_dir)
    assert builder.specs.passes(columns).sum() == 9
    assert [own.info.splits["train"].num_examples for own in (builder, again)] == [9, 9]


def test_an_output_never_replaces_an_input():
    before = Path(written("a.root", 0)).read_bytes()
    for words in (
        ["specs", "a.root", "-o", "./a.root"],
        ["reader", "--fin", "a.root", "--fout", "a.root"],
    ):
        assert "it is one of the inputs" in command(*words).stderr
    assert Path("a.root").read_bytes() == before


def test_the_specs_command_and_flag():
    written("mc.root", 0)
    assert command("specs", "mc.root", "-o", "s.json").returncode == 0
    assert command("specs", "mc.root").stdout == Path("s.json").read_text()
    assert hep_datasets.Specs.load("s.json") == build(files="mc.root").specs
    frozen = command("build", written("other.root", 5), "--specs", "s.json").stdout.strip()
    assert hep_datasets.Specs.load(frozen) == hep_datasets.Specs.load("s.json")


def cmssw(group, variables):
    """CMSSW's preprocessing, in float32 as there."""
    rows = []
    for name in group["var_names"]:
        info = {key: np.float32(value) for key, value in group["var_infos"][name].items()}
        assert info["lower_bound"] <= info["pad"] <= info["upper_bound"]
        values = [
            x if abs(float(x)) <= 1e32 else info["replace_inf_value"]
            for x in map(np.float32, variables[name])
        ]
        scaled = [
            np.clip(
                (x - info["median"]) * info["norm_factor"], info["lower_bound"], info["upper_bound"]
            )
            for x in values
        ]
        rows.append((scaled + [info["pad"]] * group["var_length"])[: group["var_length"]])
    return np.array(rows)


def test_cmssw_reproduces_the_stored_tensors(trained):
    done = command("export", trained.data_dir, "--to", "cmssw")
    for duty in (
        "apply the cut nJet > 0",
        "HT = sum(Jet_pt)",
        "only objects with Jet_pt > 20",
        "ascending -Jet_pt",
    ):
        assert duty in done.stderr
    exported, found = json.loads(Path("preprocess.json").read_text()), in_file_order(trained)
    assert (exported["input_names"], exported["output_names"]) == (
        ["event", "jets", "jets_mask"],
        ["b", "s"],
    )
    for row, e in enumerate(e for e in events_in("mc.root") if e.nJet):
        event = {
            "MET_pt": [e.MET_pt],
            "HT": [sum(e.Jet_pt)],
            "HLT": [e.HLT],
            "Muon_pt[0]": [*e.Muon_pt, np.nan],
        }
        jets = sorted(
            (jet for jet in zip(e.Jet_pt, e.Jet_eta, strict=True) if jet[0] > 20),
            key=lambda jet: -jet[0],
        )
        variables = event | {
            "log(Jet_pt)": [np.log(pt) for pt, _ in jets],
            "Jet_eta": [eta for _, eta in jets],
        }
        for name in exported["input_names"]:
            tensor = cmssw(exported[name], variables | {"jets_mask": [1] * len(jets)})
            np.testing.assert_allclose(
                tensor.T.reshape(-1), found[f"inputs/{name}"][row].reshape(-1), atol=1e-5
            )
    for name, cases in json.loads(Path("preprocess_reference.json").read_text()).items():
        assert "nan" in str(cases)
        for case in cases:
            np.testing.assert_allclose(
                cmssw(exported[name], case["input"]), case["output"], atol=1e-5
            )


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ({"value": "Jet_pt"}, "a list inside a vector"),
        ({"value": "MET_pt", "missing": -1}, "missing values other than NaN"),
        ({"value": "MET_pt", "pad": float("nan")}, "not finite"),
        ({"value": "MET_pt", "pad": -9, "clip": 5}, "outside clip"),
        ({"value": "MET_pt + 1e9"}, "more than float32"),
    ],
)
def test_cmssw_refuses_what_it_cannot_express(feature, message):
    builder = build({"files": written("a.root", 0), "inputs": {"a": {"vector": [feature]}}})
    done = command("export", builder.data_dir, "--to", "cmssw")
    assert (done.returncode, message in done.stderr, Path("preprocess.json").exists()) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_cmssw_refuses_values_that_it_would_replace_and_the_remedies_agree(sign):
    values = np.array([1, 2, 3, 4, 5, sign * np.finfo("f4").max], "f4")
    recipe = {"files": write_root("huge.root", {"x": values}), "scale": "robust", "clip": 5}
    builder = build(recipe)
    assert in_file_order(builder)["inputs/features"][-1] == sign * 5
    refused = command("export", builder.data_dir, "--to", "cmssw")
    assert refused.returncode
    assert "x: values beyond 1e32 in train" in refused.stderr

    remedies = {"clip(x, -1e30, 1e30)": sign * 1e30, "where(abs(x) < 1e30, x, 0)": 0}
    for text, computed in remedies.items():
        assert text in refused.stderr
        cured = build(recipe | {"inputs": {"e": {"vector": [text]}}})
        done = command("export", cured.data_dir, "--to", "cmssw")
        assert "limit finite values to ±1e30" in done.stderr
        in_cmssw = cmssw(json.loads(Path("preprocess.json").read_text())["e"], {text: [computed]})
        np.testing.assert_allclose(in_cmssw[0], in_file_order(cured)["inputs/e"][-1], atol=1e-6)
