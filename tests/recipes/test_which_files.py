"""Which files a recipe means, and which build."""

import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

import hep_datasets
from hep_datasets import readers
from support import build, command, record_of, stored, toy_events, warnings_of, write_root


def names_read(files):
    paths = [file["path"] for file in record_of(build(files=files))["files"]]
    return [os.path.relpath(path) for path in paths]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("run[1]/*.root", ["run[1]/a.root", "run[1]/b[1].root"]),
        ("run[1]/[ab].root", ["run[1]/a.root"]),
        ("run[[]1]/a.root", ["run[1]/a.root"]),
        ("run*/b[1]*", ["run[1]/b[1].root"]),
        ("**/run[1]/a.root", ["run[1]/a.root"]),
        ("run[12]/a.root", ["run1/a.root", "run2/a.root"]),
    ],
)
def test_brackets_stand_for_themselves_where_a_name_has_them(pattern, expected):
    for name in ("run[1]/a", "run[1]/b[1]", "run1/a", "run1/b1", "run2/a"):
        write_root(f"{name}.root", {"x": [1.0, 2.0]})
    assert names_read(pattern) == expected
    assert names_read(str(Path.cwd() / pattern)) == expected


def write_twins():
    """Two files of one size and time, with other values."""
    for name, values in {"one": [1.0, 2.0], "two": [3.0, 4.0]}.items():
        write_root(f"{name}/a.root", {"x": values}, compression=None)
        os.utime(f"{name}/a.root", (1, 1))
    assert Path("one/a.root").stat().st_size == Path("two/a.root").stat().st_size


@pytest.mark.parametrize(("link", "files"), [("a.root", "a.root"), ("", "current/a.root")])
def test_a_repointed_link_gives_a_new_build(link, files):
    write_twins()
    name = Path(link or "current")
    for target, expected in {"one": [1, 2], "two": [3, 4]}.items():
        name.unlink(missing_ok=True)
        name.symlink_to(Path(target, link))
        builder = build({"files": files, "scale": "none"})
        assert np.sort(stored(builder)["inputs/features"].ravel()).tolist() == expected


def test_a_link_that_is_repointed_during_the_build(monkeypatch):
    write_twins()
    Path("a.root").symlink_to("one/a.root")
    read = readers.read

    def repoint_and_read(*arguments):
        Path("a.root").unlink()
        Path("a.root").symlink_to("two/a.root")
        return read(*arguments)

    monkeypatch.setattr(readers, "read", repoint_and_read)
    with pytest.raises(hep_datasets.Error, match="the file changed during the build"):
        build(files="a.root")


def test_a_file_listed_with_its_own_hard_link():
    write_twins()
    assert warnings_of(build(files=["one/a.root", "two/a.root"])) == []
    os.link("one/a.root", "one/b.root")
    (warning,) = warnings_of(build(files="one/*.root"))
    assert f"b.root is a hard link of {Path.cwd()}/one/a.root, so its events are read" in warning


def built(*arguments):
    done = command("build", *arguments)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip()), done.stderr


def recipe_file(path, jets="Jet_pt"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"{{name: jets, files: {Path.cwd()}/a.root, branches: [{jets}]}}")
    return path


def test_builds_of_other_files_only_share_their_name():
    write_root("ttbar/nano_1.root", toy_events(9))
    write_root("qcd/nano_1.root", toy_events(9, seed=1))
    ttbar, _ = built("ttbar/nano_1.root")
    _, summary = built("qcd/nano_1.root")
    assert f"no longer {ttbar.parent.name}, which was made from {Path.cwd()}/ttbar" in summary
    assert command("clean", "--superseded").stdout == "nothing to remove\n"

    named, summary = built("ttbar/nano_1.root", "--name", "ttbar")
    assert "warning" not in summary
    assert tfds.builder("hep_events/ttbar").data_dir == str(named)


def test_only_a_build_of_the_same_recipe_file_is_superseded():
    write_root("a.root", toy_events(9))
    write_root("b.root", toy_events(9, seed=1))
    first, _ = built(recipe_file("nominal.yaml"))
    other_files, _ = built("nominal.yaml", "b.root")
    copy, summary = built(recipe_file("shifted.yaml", "Jet_eta"))
    assert "nominal.yaml; give each its own with --name" in summary
    assert command("clean", "--superseded").stdout == "nothing to remove\n"

    edited, _ = built(recipe_file("nominal.yaml", "Jet_phi"))
    assert command("clean", "--superseded").returncode == 0
    kept = [folder.exists() for folder in (first, other_files, copy, edited)]
    assert kept == [False, True, True, True]


def test_without_a_file_only_the_same_recipe_on_the_same_inputs_supersedes():
    write_root("a.root", toy_events(9))
    recipe = {"files": "*.root", "branches": ["Jet_pt"]}
    first = build(recipe)
    shifted = build(recipe | {"branches": ["Jet_eta"]})
    write_root("b.root", toy_events(9, first=9))
    grown = build(recipe)
    assert warnings_of(shifted) == warnings_of(grown) == []
    assert command("clean", "--superseded").returncode == 0
    assert [Path(one.data_dir).exists() for one in (first, shifted, grown)] == [False, True, True]
