"""Recipe files as people type them, and what they are told when one is wrong."""

import itertools
import re
from pathlib import Path

import pytest

import hep_datasets
from support import assert_same, build, command, record_of, stored, toy_events, write_root

RECIPE = """\
files: ../in/*.root
select: MET_pt > 1e1
inputs:
  jets: {objects: [{value: Jet_pt, scale: {factor: 1e-3}}], pad: .nan}
"""
NESTED = ", ".join(
    f"{b}: &{b} [{','.join(['*' + a] * 9)}]" for a, b in itertools.pairwise("abcdefghij")
)
WRONG = {
    "slect: x": "unknown key 'slect'. Did you mean 'select'?",
    "inputs: {jets: {objects: [Jet_pt, Jet_etta]}}": (
        "inputs.jets.objects[1]: no branch 'Jet_etta' in"
    ),
    "inputs: {jets: {objects: [{value: Jet_pt, scal: none}]}}": (
        "inputs.jets.objects[0]: unknown key 'scal'"
    ),
    "inputs: {jets: {objects: [Jet_pt], length: 0}}": (
        "inputs.jets.length: expected a number of places"
    ),
    "inputs: {jets_mask: {objects: [Jet_pt]}}": "inputs: 'jets_mask' cannot name a group",
    "inputs: {a: {vector: [hypot(MET_pt, 1)]}}": "inputs.a.vector: YAML has split the expression",
    "define: {a: hypot(MET_pt, 1)}": "define: YAML has split the expression",
    "inputs: {a: {vector: [Jet_pt[0]]}}": "line 2: expected ',' or ']', but got '['. Put quotes",
    "inputs: {a: {vector: [MET_pt], where: x}}": "inputs.a.where: only a group of objects",
    "branches: [Jte_*]": "branches[0]: the pattern 'Jte_*' matches no branch in",
    "exclude: [genWieght]": "Did you mean 'genWeight'?",
    "identifiers: [evnt]": "identifiers[0]: no branch 'evnt'",
    "observers: [Jet_pt]": "observers[0]: 'Jet_pt' is a list per event",
    "select: Jet_pt > 1": "select: 'Jet_pt > 1' is a list per event; reduce it with any()",
    "scale: standrad": (
        "scale: expected one of minmax, standard, robust, none, got 'standrad'. Did you mean"
    ),
    "scale: {factor: 0}": "scale: center and factor must be numbers",
    "pad: nan": "pad: expected a number or .nan, got 'nan'. Write it as .nan.",
    "clip: [2, 1]": "clip: the lower limit",
    "select:\n  - ! nJet": "line 3: YAML drops a leading !",
    "select:\n  - nJet > 1\n   - nJet < 3": "line 3: YAML joins the item below",
    "seed: 1\nseed: 2": 'line 3: found duplicate key "seed"',
    "define:\n\ta: 1": "Indent with spaces",
    "splits: {train: 0.8, test: 0.1}": "splits: the fractions add up to 0.9",
    "splits: {training: 1}": "splits: one must be called train",
    "splits: {train: 0.5, ../x: 0.5}": "splits: '../x' cannot name a split",
    "balance: true": "balance: the recipe has no label",
    "rename: {MET_ptt: a}": "rename: no branch 'MET_ptt'",
    "specs: none.json": "none.json: No such file",
    "samples: {a: {files: x}}": "files: give either files or samples",
    "preproc: code.py": "unknown key 'preproc'",
    "name: !!python/object/apply:os.getcwd []": "could not determine a constructor",
    f"define: {{a: &a [1], {NESTED}}}": "at most 200,000 values",
    "#" + "x" * 5_000_000: "at most 4 MB",
}


@pytest.mark.parametrize("text", WRONG, ids=lambda text: text[:30])
def test_an_error_gives_the_file_and_the_key(text, tmp_path):
    write_root("a.root", toy_events(9))
    Path("my.yaml").write_text(f"files: a.root\n{text}\n")
    done = command("build", "my.yaml")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(
        rf"(?s)^error: my\.yaml: .*{re.escape(WRONG[text])}", done.stderr, re.MULTILINE
    ), done.stderr
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "data",
    [
        RECIPE.encode("utf-8-sig"),
        RECIPE.replace("\n", " \r\n").encode(),
        RECIPE.encode("utf-16"),
        f"---\n# é\n{RECIPE}".encode(),
    ],
)
def test_a_recipe_however_it_was_saved(data):
    write_root("in/a.root", toy_events(30))
    Path("recipes").mkdir()
    Path("recipes/My Top!.yaml").write_bytes(data)
    Path("recipes/clean.yaml").write_text(RECIPE)
    builder = build("recipes/My Top!.yaml")
    assert_same(stored(builder), stored(build("recipes/clean.yaml")))
    assert (record_of(builder)["name"], builder.specs.group().features[0].factor) == (
        "My_Top",
        0.001,
    )


def test_globs_and_lists_of_files():
    for name in ("b", "a", "sub/c [1]", "odd:name"):
        write_root(f"in/{name}.root", toy_events(3))
    Path("in/files.TXT").write_text("\ufeff# mine\r\n\r\n  sub/c [1].root \r\nodd:name.root\r\n")
    files = record_of(build({"files": ["in/?.root", "in/files.TXT"]}))["files"]
    assert [Path(file["path"]).name for file in files] == [
        "a.root",
        "b.root",
        "c [1].root",
        "odd:name.root",
    ]
    Path("link.root").symlink_to("in/a.root")
    for listed, message in [
        (["in/*.root", "link.root"], "link.root is listed twice"),
        ("in/*.rot", r"no file matches .*in/\*\.rot"),
        ("in/aa.root", r"aa\.root: No such file.*Did you mean 'a\.root'"),
        ("in", "is a folder"),
    ]:
        with pytest.raises(hep_datasets.Error, match=message):
            build({"files": listed})


def test_names_from_files_cannot_drive_the_terminal():
    write_root("a.root", {"x\x1b[2J": [1.0, 1.0]})
    printed = command("build", "a.root").stderr
    assert ("\x1b[2J" in printed, "x\\x1b[2J" in printed) == (False, True)
