"""The exports give what a build stores or refuse, and leave targets out."""

import json
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

from support import build, command, in_file_order, toy_events, write_root


def events_with_gaps():
    events = toy_events(60)
    jets = events["Jet"]
    tag = ak.values_astype(ak.where(jets.eta > 1, np.nan, jets.phi), "f4")
    return events | {"Jet": ak.with_field(jets, tag, "tag")}


def built(**recipe):
    return build({"files": write_root("a.root", events_with_gaps())} | recipe, workers=1)


def as_cmssw_would(description, variables):
    """One input of `preprocess.json`, as `[features, length]`."""
    rows = []
    for name in description["var_names"]:
        info = description["var_infos"][name]
        values = np.array([float(value) for value in variables[name]])
        values[~np.isfinite(values)] = info["replace_inf_value"]
        values = (values - info["median"]) * info["norm_factor"]
        row = values.clip(info["lower_bound"], info["upper_bound"]).tolist()
        row += [info["pad"]] * description["var_length"]
        rows.append(row[: description["var_length"]])
    return np.array(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtype": "float16"}, "dtype: float16"),
        ({"dtype": "float64"}, "dtype: float64"),
        ({"dtype": "int32"}, "dtype: int32"),
        ({"shape": [2, 1]}, "shape: [2, 1]"),
    ],
)
def test_other_types_and_shapes_are_refused(options, message):
    builder = built(inputs={"g": {"vector": ["nJet", "nMuon"]} | options})
    for program in ("cmssw", "mlaas4hep"):
        done = command("export", builder.data_dir, "--to", program)
        assert done.returncode == 1
        assert message in done.stderr
        assert "build without it" in done.stderr
    assert not list(Path().glob("*.json"))


def test_cmssw_reproduces_a_mask_of_values():
    jets = {"objects": ["Jet_pt", "Jet_tag"], "mask": "values", "length": 4, "fill": -2}
    builder = built(inputs={"jets": jets})
    done = command("export", builder.data_dir, "--to", "cmssw")
    assert "give 1 as jets_mask[FEATURE] if the value is finite" in done.stderr
    assert "warning" not in done.stderr
    exported = json.loads(Path("preprocess.json").read_text())
    assert exported["input_names"] == ["jets", "jets_mask"]

    columns = in_file_order(builder)
    for row, event in enumerate(events_with_gaps()["Jet"]):
        variables = {"Jet_pt": event.pt.to_numpy(), "Jet_tag": event.tag.to_numpy()}
        for name in jets["objects"]:
            variables[f"jets_mask[{name}]"] = np.isfinite(variables[name])
        for name in exported["input_names"]:
            tensor = as_cmssw_would(exported[name], variables)
            np.testing.assert_allclose(tensor.T, columns[f"inputs/{name}"][row], atol=1e-5)

    reference = json.loads(Path("preprocess_reference.json").read_text())
    assert list(reference) == exported["input_names"]
    for name, cases in reference.items():
        for case in cases:
            tensor = as_cmssw_would(exported[name], case["input"])
            np.testing.assert_allclose(tensor, case["output"], atol=1e-5)


def test_targets_change_nothing_in_an_export():
    recipe = {
        "files": write_root("a.root", events_with_gaps()),
        "rename": {"MET_pt": "met", "genWeight": "truth"},
        "define": {"HT": "sum(Jet_pt)", "share": "truth / HT"},
        "select": "HT > 0",
        "inputs": {"g": {"vector": ["met", "nJet"]}},
    }
    results = []
    for targets in ({}, {"targets": {"t": "share", "n": {"value": "nMuon", "dtype": "int64"}}}):
        folder = build(recipe | targets, workers=1).data_dir
        duties = command("export", folder, "--to", "cmssw").stderr
        assert command("export", folder, "--to", "mlaas4hep").returncode == 0
        files = {path.name: path.read_text() for path in Path().glob("*.json")}
        results.append((duties, files))
    assert results[0] == results[1]
    assert "read met from MET_pt" in duties
    assert "define HT" in duties
    assert len(files) == 3
