"""Numbers that are meant as true or false, as an index or in count()."""

import json
import re
from pathlib import Path

import awkward as ak
import numpy as np
import pytest

import hep_datasets
from support import build, command, in_file_order, warnings_of, write_root

PT = [[50.0, 40.0, 30.0], [], [70.0, 20.0], [25.0]]
JET_ID = [[6, 2, 4], [], [0, 6], [2]]
CLEAN = [[1, 0, 1], [], [1, 1], [0]]


@pytest.fixture
def jets():
    columns = {
        "event": np.arange(4),
        "Jet": ak.zip(
            {
                "pt": PT,
                "jetId": JET_ID,
                "cleanmask": CLEAN,
                "mother": [[-1, 0, 1], [], [-1, 0], [-1]],
                "isMuon": ak.values_astype(ak.Array(CLEAN), "f4"),
            }
        ),
        "Muon": ak.zip({"jetIdx": [[1], [], [0, 1, 1], []]}),
        "Pair": ak.zip({"pt": [[1.0, 2.0]] * 4, "order": [[1, 0], [0, 1]] * 2}),
    }
    return write_root("jets.root", columns)


def recipe(file, feature, **more):
    return {"files": file, "scale": "none", "inputs": {"x": {"vector": [feature]}}} | more


def values(builder):
    return in_file_order(builder)["inputs/x"][:, 0].tolist()


BIT = {"good": "Jet_jetId & 4"}


@pytest.mark.parametrize(
    ("feature", "more", "remedy"),
    [
        ("count(good)", {"define": BIT}, "count(good != 0)"),
        ("sum(Jet_pt[good])", {"define": BIT}, "Jet_pt[good != 0]"),
        ("count(same)", {"define": BIT | {"same": "good"}}, "count(same != 0)"),
        ("n", {"define": BIT | {"n": "count(good[:2])"}}, "count(good[:2] != 0)"),
        ("count(Jet_jetId >> 2 & 1)", {}, "count(Jet_jetId >> 2 & 1 != 0)"),
        ("event", {"select": "count(Jet_jetId & 4) > 0"}, "count(Jet_jetId & 4 != 0)"),
        ("event", {"weight": "count(Jet_jetId | 0)"}, "count(Jet_jetId | 0 != 0)"),
        ("event", {"targets": {"n": "count(Jet_jetId & 4)"}}, "count(Jet_jetId & 4 != 0)"),
        ("count(Jet_jetId)", {"select": "any(Jet_jetId)"}, "count(Jet_jetId != 0)"),
        ("count(Jet_isMuon)", {"select": "any(not Jet_isMuon)"}, "count(Jet_isMuon != 0)"),
    ],
)
def test_a_flag_that_the_recipe_gives_away_is_refused(jets, feature, more, remedy):
    with pytest.raises(hep_datasets.Error, match=re.escape(f"write {remedy}, or")):
        build(recipe(jets, feature, **more))


def test_a_name_that_cuts_objects_is_refused_as_an_index(jets):
    inputs = {
        "jets": {"objects": ["Jet_pt"], "where": "odd"},
        "x": {"vector": ["sum(Jet_pt[odd])"]},
    }
    with pytest.raises(hep_datasets.Error, match=r"inputs.x.vector\[0\]: odd also serves as a c"):
        build({"files": jets, "define": {"odd": "Jet_jetId % 4"}, "inputs": inputs})


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        ("count(good != 0)", [2, 0, 1, 0]),
        ("count(Jet_jetId & 4 != 0)", [2, 0, 1, 0]),
        ("sum(Jet_pt[good != 0])", [80, 0, 20, 0]),
        ("count(good + 0)", [3, 0, 2, 1]),
        ("count((Jet_pt > 22) & (Jet_pt < 60))", [3, 0, 0, 1]),
        ("Pair_pt[event & 1]", [1, 2, 1, 2]),
        ("sum(Jet_jetId & 6)", [12, 0, 6, 2]),
        ("sum(Jet_jetId >> 2 & 1)", [2, 0, 1, 0]),
        ("sum(Jet_pt[Jet_cleanmask != 0])", [80, 0, 90, 0]),
        ("sum(Jet_pt[Jet_cleanmask + 0])", [130, 0, 40, 25]),
        ("sum(Jet_pt[Muon_jetIdx])", [40, 0, 110, 0]),
        ("sum(Jet_pt[Jet_mother])", [90, 0, 70, 0]),
        ("Pair_pt[Pair_order][0]", [2, 1, 2, 1]),
        ("count(Jet_pt) + count(Jet_jetId)", [6, 0, 4, 2]),
    ],
)
def test_the_remedies_and_real_indices_are_right_and_silent(jets, feature, expected):
    builder = build(recipe(jets, feature, define=BIT))
    assert values(builder) == expected
    assert warnings_of(builder) == []


@pytest.mark.parametrize("bit", ["4", "(1 << 2)"])
def test_the_sum_of_one_bit_gets_a_warning(jets, bit):
    builder = build(recipe(jets, "sum(good)", define={"good": f"Jet_jetId & {bit}"}))
    assert values(builder) == [8, 0, 4, 0]
    (warning,) = warnings_of(builder)
    assert "write sum(good != 0) for sum(good)" in warning


def test_specs_that_were_fitted_with_the_fault_still_apply(jets):
    specs = build(recipe(jets, "count(Jet_jetId + 0)")).specs
    specs.save("specs.json")
    Path("specs.json").write_text(Path("specs.json").read_text().replace("+ 0", "& 4"))
    builder = build({"files": jets, "specs": "specs.json"})
    assert values(builder) == [3, 0, 2, 1]
    (warning,) = warnings_of(builder)
    assert "the specs were fitted with a fault" in warning


@pytest.mark.parametrize(
    ("feature", "kept", "remedy"),
    [
        ("sum(Jet_pt[Jet_cleanmask])", [130, 0, 40, 25], "Jet_pt[Jet_cleanmask != 0]"),
        ("count(Jet_cleanmask)", [3, 0, 2, 1], "count(Jet_cleanmask != 0)"),
        ("count(Jet_isMuon)", [3, 0, 2, 1], "count(Jet_isMuon != 0)"),
    ],
)
def test_a_flag_that_only_its_values_give_away_gets_a_warning(jets, feature, kept, remedy):
    builder = build(recipe(jets, feature))
    assert values(builder) == kept
    (warning,) = warnings_of(builder)
    assert "only ever 0 or 1" in warning
    assert f"write {remedy}" in warning


def test_one_real_position_in_any_file_clears_an_index(jets):
    write_root("more.root", {"Jet": ak.zip({"pt": [[1.0, 2.0, 3.0]], "cleanmask": [[2, 0, 0]]})})
    files = [jets, "more.root"]
    assert warnings_of(build(recipe(files, "sum(Jet_pt[Jet_cleanmask])", identifiers=[]))) == []


def test_a_stream_with_frozen_specs_warns_of_a_flag_in_its_cuts_once(jets, caplog):
    specs = hep_datasets.stream(recipe(jets, "event")).specs
    events = hep_datasets.stream({"files": jets, "select": "count(Jet_cleanmask) > 0"}, 8, specs)
    for _ in range(2):
        list(events)
    assert caplog.text.count("write count(Jet_cleanmask != 0)") == 1


def test_the_summary_ends_with_the_warnings(jets):
    Path("r.yaml").write_text(json.dumps(recipe(jets, "count(Jet_cleanmask)")))
    last_line = command("build", "r.yaml").stderr.splitlines()[-1]
    assert "write count(Jet_cleanmask != 0)" in last_line
