import json
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from support import build, command, stored, toy_events, write_root


def inspected(*arguments):
    done = command("inspect", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def branches_of(*arguments):
    branches = {}
    for tree in inspected(*arguments)["trees"]:
        for branch in tree["branches"]:
            branches[branch["name"]] = branch
    return branches


def test_branches_agree_with_uproot(shared):
    path = shared / "samples/root/uproot-HZZ.root"
    tree = uproot.open(path)["events"]
    found = branches_of(path)
    assert found.keys() == set(tree.keys())
    for name, values in tree.arrays(how=dict).items():
        assert found[name]["shape"] == ("flat", "jagged")[values.ndim - 1]
        assert found[name]["type"] == ak.ravel(values).to_numpy().dtype.name
        assert found[name]["bytes"] == tree[name].uncompressed_bytes
    assert found["NJet"]["collection"] == found["Jet_Px"]["collection"] == "Jet"


@pytest.mark.stress
def test_every_tree_is_shown_and_unusable_branches_say_why(shared):
    path = shared / "samples/root/uproot-issue-951.root"
    file = uproot.open(path)
    trees = inspected(path)["trees"]
    expected = {
        name: file[name].num_entries for name in file.keys(filter_classname="TTree", cycle=False)
    }
    assert {tree["name"]: tree["entries"] for tree in trees} == expected
    unusable = []
    for tree in trees:
        unusable += [branch for branch in tree["branches"] if not branch["usable"]]
    assert unusable
    assert all(branch["note"] for branch in unusable)
    chosen = inspected(path, "--tree", "CollectionTree")["trees"]
    assert [tree["name"] for tree in chosen] == ["CollectionTree"]


def test_a_wide_tree_takes_a_line_per_collection_until_a_pattern_is_given():
    columns = {}
    for group in range(30):
        for index in range(50):
            columns[f"Part{group}_x{index}"] = np.zeros(2, "f4")
    pq.write_table(pa.table(columns), "wide.parquet")
    lines = command("inspect", "wide.parquet").stdout.splitlines()
    assert len(lines) < 40
    assert max(map(len, lines[1:])) <= 120
    assert len(branches_of("wide.parquet")) == 1500
    matching = branches_of("wide.parquet", "Part7_x4?")
    assert list(matching) == [f"Part7_x4{digit}" for digit in range(10)]
    assert command("inspect", "wide.parquet", "Part7").stdout.count("float32") == 50


@pytest.mark.parametrize(
    ("name", "entries", "branch"),
    [
        ("text/dimuon.csv", 40, "pt1"),
        ("text/dimuon.jsonl", 40, None),
        ("parquet/alltypes_plain.parquet", 8, "double_col"),
        ("avro/weather.avro", 5, "temp"),
        ("root/Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root", 1000, "Muon_pt"),
    ],
)
def test_every_format(shared, name, entries, branch):
    (tree,) = inspected(shared / "samples" / name)["trees"]
    assert tree["entries"] == entries
    if branch:
        assert branches_of(shared / "samples" / name)[branch]["usable"]


def test_only_metadata_is_read():
    path = Path(write_root("a.root", toy_events(500)))
    basket = int(uproot.open(path)["Events/MET_pt"].member("fBasketSeek")[0])
    before = branches_of(path), inspected(path, "--storage")
    with path.open("r+b") as file:
        file.seek(basket)
        file.write(b"\xff" * 500)
    assert (branches_of(path), inspected(path, "--storage")) == before
    assert command("build", path).returncode == 1


@pytest.mark.parametrize("flags", [[], ["--storage"]])
def test_terminal_markup_in_a_name_stays_text(flags):
    write_root("a.root", {"red\x1b[31m\nx": np.zeros(3)}, tree="T\x1b[2J")
    out = command("inspect", "a.root", *flags).stdout
    assert "\x1b" not in out
    assert r"red\x1b[31m\nx" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.root"], "absent.root: No such file"),
        (["cut.root"], "cut.root: truncated"),
        (["cut.root", "--storage"], "cut.root: truncated"),
        (["a.root", "Jet_etta"], "Did you mean 'Jet_eta'?"),
        (["a.root", "--tree", "Evnts"], "Did you mean 'Events'?"),
        (["nothing"], "no finished build called 'nothing'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    whole = Path(write_root("a.root", toy_events(50)))
    Path("cut.root").write_bytes(whole.read_bytes()[:2000])
    done = command("inspect", *arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_a_dataset_and_the_list_of_builds():
    assert "no builds" in command("list").stderr
    events = toy_events(400)
    recipe = {
        "name": "v1.2",
        "files": write_root("a.root", events),
        "label": "nMuon > 0",
        "classes": [0, 1],
        "select": ["MET_pt > 20"],
        "inputs": {"jets": {"objects": ["Jet_pt", "Jet_eta"], "length": 5}},
        "splits": {"train": 0.5, "test": 0.5},
    }
    builder = build(recipe, file_format="parquet")
    found = inspected("v1.2")
    assert found == inspected(builder.data_dir)
    for split in ("train", "test"):
        columns = stored(builder, split)
        assert found["splits"][split] == len(columns["label"])
        assert list(found["classes"][split].values()) == np.bincount(columns["label"]).tolist()
    assert found["tensors"].keys() == columns.keys()
    for name, tensor in found["tensors"].items():
        assert tensor["type"] == columns[name].dtype.name
        assert tuple(tensor["shape"]) == columns[name].shape[1:]
    (cuts,) = found["cutflow"].values()
    assert [cut["events"] for cut in cuts] == [400, (events["MET_pt"] > 20).sum()]
    assert "MET_pt > 20" in command("inspect", "v1.2").stdout

    nbytes = sum(path.stat().st_size for path in Path(builder.data_dir).iterdir())
    _, row = command("list").stdout.splitlines()
    name, file_format, _, size, unit, date, *_ = row.split()
    assert (name, file_format, unit, date) == ("v1.2", "parquet", "kB", found["created"][:10])
    assert float(size) == pytest.approx(nbytes / 1000, rel=0.01)
