"""New events must get what training saw, or the user must hear that they do not."""

import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

import hep_datasets
from support import (
    assert_same,
    build,
    by_origin,
    command,
    in_file_order,
    joined,
    warnings_of,
    write_root,
)

PLAIN = {"branches": "pt", "scale": "none"}


def values(builder):
    return in_file_order(builder)["inputs/features"][:, 0].tolist()


def test_specs_as_an_object_bring_their_rename_and_non_finite():
    file = write_root("a.root", {"pt": [1.0, 2.0, 3.0], "pt_nom": [10.0, np.nan, 30.0]})
    trained = build({"files": file, "rename": {"pt_nom": "pt"}, "non_finite": "drop"} | PLAIN)
    by_path, by_object = (
        by_origin(joined(hep_datasets.stream({"files": file}, specs=specs)))
        for specs in (trained.data_dir, trained.specs)
    )
    assert by_object["inputs/features"].tolist() == [[10], [30]]
    assert_same(by_object, by_path)


@pytest.fixture
def with_cuts():
    """The folder of a build with cuts on a.root."""
    write_root("a.root", {"pt": [10.0, 20.0, 30.0, 40.0, 50.0], "n": [1, 1, 0, 1, 1]})
    cuts = {"define": {"hard": "pt > 15"}, "select": ["hard", "n >= 1"]}
    return build({"files": "a.root"} | PLAIN | cuts).data_dir


def test_the_command_says_which_cuts_it_leaves_out(with_cuts):
    done = command("build", "a.root", "--specs", with_cuts)
    record = json.loads(Path(done.stdout.strip(), "build.json").read_text())
    assert record["splits"] == {"train": 5}
    (warning,) = record["warnings"]
    assert "not applied here: hard; n >= 1; write select: specs" in warning
    assert warning in done.stderr


@pytest.mark.parametrize(
    ("select", "kept", "left_out"),
    [
        ("specs", [20, 40, 50], None),
        (["specs", "pt < 45"], [20, 40], None),
        (["n>=1", "hard"], [20, 40, 50], None),
        ([], [10, 20, 30, 40, 50], None),
        ("hard", [20, 30, 40, 50], "here: n >= 1; add specs"),
    ],
)
def test_select_with_frozen_specs(with_cuts, select, kept, left_out):
    recipe = {"files": "a.root", "specs": with_cuts, "select": select}
    builder = build(recipe)
    assert values(builder) == kept
    if left_out:
        assert left_out in warnings_of(builder)[0]
    else:
        assert warnings_of(builder) == []
    assert sorted(joined(hep_datasets.stream(recipe))["inputs/features"][:, 0]) == kept
    events = {"pt": [10.0, 20.0, 30.0, 40.0, 50.0], "n": [1, 1, 0, 1, 1]}
    assert np.array(events["pt"])[builder.specs.passes(events)].tolist() == kept


def test_select_specs_is_refused_where_it_would_mean_something_else(with_cuts):
    recipe = {"files": "a.root", "select": "specs"}
    with pytest.raises(hep_datasets.Error, match="give specs or --specs"):
        build(recipe)
    with pytest.raises(hep_datasets.Error, match=r"define\.hard: the specs were fitted with"):
        build(recipe | {"specs": with_cuts, "define": {"hard": "pt > 45"}})
    write_root("b.root", {"pt": [1.0]})
    with pytest.raises(hep_datasets.Error, match="select: specs: no branch 'n' in"):
        build(recipe | {"specs": with_cuts, "files": "b.root"})


def test_a_branch_called_specs_keeps_its_meaning(with_cuts):
    write_root("b.root", {"pt": [1.0, 2.0], "specs": [False, True]})
    assert values(build({"files": "b.root", "specs": with_cuts, "select": "specs"})) == [2]


def doubled(record):
    return record | {"pt": 2 * record["pt"], "hard": record["pt"] > 1}


def tripled(record):
    return record | {"pt": 3 * record["pt"], "hard": True}


@pytest.fixture(params=["function", "file"])
def preprocs(request):
    """The one for training, and another."""
    if request.param == "function":
        return doubled, tripled
    for function in (doubled, tripled):
        source = inspect.getsource(function).replace(function.__name__, "preprocessing")
        Path(f"{function.__name__}.py").write_text(source)
    return "doubled.py", "tripled.py"


def test_specs_remember_preproc(preprocs, caplog):
    same, other = preprocs
    events = {"pt": [1.0, 2.0]}
    trained = build({"files": write_root("a.root", events)} | PLAIN, preproc=same)
    specs = hep_datasets.Specs.load(trained.data_dir)
    frozen = {"files": "a.root", "specs": trained.data_dir}

    assert specs.transform(events, preproc=same)["features"][:, 0].tolist() == [2, 4]
    assert specs.transform({"pt": np.zeros(0)}, preproc=same)["features"].shape == (0, 1)
    assert values(build(frozen, preproc=same)) == [2, 4]
    assert caplog.messages == []

    for preproc, problem in ((None, "through preproc doubled"), (other, "has another text")):
        caplog.clear()
        specs.transform(events, preproc=preproc)
        specs.passes(events, preproc=preproc)
        hep_datasets.stream(frozen, preproc=preproc)
        assert [problem in message for message in caplog.messages] == [True] * 3
        assert problem in warnings_of(build(frozen, preproc=preproc))[0]

    for kind in ("cmssw", "mlaas4hep"):
        scaled = build({"files": "a.root", "branches": "pt"}, preproc=same)
        assert "preproc doubled" in command("export", scaled.data_dir, "--to", kind).stderr


def test_cuts_see_what_preproc_adds():
    events = {"pt": [1.0, 2.0]}
    recipe = {"files": write_root("a.root", events), "select": "hard"} | PLAIN
    specs = build(recipe, preproc=doubled).specs
    assert specs.passes(events, preproc=doubled).tolist() == [False, True]
    assert specs.passes({"pt": np.zeros(0)}, preproc=doubled).tolist() == []


BOTH = {"pt": [1.0, 2.0], "pt_nom": [10.0, 20.0]}


@pytest.fixture
def with_renames():
    samples = {
        "mc": {"files": write_root("mc.root", BOTH), "rename": {"pt_nom": "pt"}},
        "data": {"files": write_root("data.root", BOTH)},
    }
    return {"samples": samples} | PLAIN


def test_transform_asks_which_sample_s_renames_apply(with_renames, caplog):
    trained = build(with_renames)
    specs = hep_datasets.Specs.load(trained.data_dir)
    by_sample = [specs.transform(BOTH, sample=name)["features"][:, 0] for name in ("mc", "data")]
    assert np.concatenate(by_sample).tolist() == values(trained) == [10, 20, 1, 2]
    specs.transform({"pt": [1.0]})
    assert caplog.messages == []

    specs.transform(BOTH)
    specs.passes(BOTH)
    assert caplog.text.count("{'pt_nom': 'pt'}; give sample= the one") == 2
    with pytest.raises(hep_datasets.Error, match="no sample 'MC'; there are mc, data"):
        specs.transform(BOTH, sample="MC")
    listed = command("export", trained.data_dir, "--to", "cmssw").stderr
    assert "of the sample mc, read pt from pt_nom" in listed


def test_a_frozen_build_asks_too_and_both_answers_work(with_renames):
    specs = {"specs": build(with_renames).data_dir}
    (warning,) = warnings_of(build({"files": "mc.root"} | specs))
    answers = [yaml.safe_load(text) for text in re.findall(r"rename: {.*?}", warning)]
    for answer, expected in zip(answers, ([10, 20], [1, 2]), strict=True):
        builder = build({"files": "mc.root"} | specs | answer)
        assert (values(builder), warnings_of(builder)) == (expected, [])
    assert warnings_of(build(with_renames | specs)) == []
