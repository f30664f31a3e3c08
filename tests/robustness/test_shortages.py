"""A machine that runs out of space or memory, or that ends the process."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hep_datasets
from hep_datasets.readers.root.table import RootTable
from hep_datasets.transform.finishing import Finisher
from support import build, command, python, stored, toy_events, wait_for, write_root

STALLING = """
import signal, sys, time, hep_datasets.cli, pathlib
from hep_datasets.building.runners import LocalRunner
from tfds_adapters.reading.split import Split

def stall(*arguments):
    pathlib.Path("stalled").touch()
    time.sleep(120)

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup it is inherited as ignored.
LocalRunner.execute = Split.columns = stall
hep_datasets.cli.main(sys.argv[1:])
"""


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ("convert a --format avro --out scratch/copy", signal.SIGTERM),
        ("specs a.root", signal.SIGHUP),
    ],
)
def test_an_ended_command_leaves_no_temporary_folder(words, ending, monkeypatch):
    write_root("a.root", toy_events(50))
    build(files="a.root")
    Path("scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("scratch").absolute()))
    with subprocess.Popen([sys.executable, "-c", STALLING, *words.split()]) as running:
        try:
            wait_for(Path("stalled").exists)
            assert list(Path("scratch").iterdir())
        finally:
            running.send_signal(ending)
    assert running.returncode == -ending
    assert not list(Path("scratch").iterdir())


@pytest.mark.parametrize(
    "file_format", ["tfrecord", "parquet", "array_record", "root", "avro", "riegeli"]
)
def test_converting_onto_a_full_disk(file_format):
    write_root("a.root", toy_events(3000))
    code = """
import resource, sys, tfds_adapters
tfds_adapters.convert(sys.argv[1], sys.argv[2], "fits")
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
try:
    tfds_adapters.convert(sys.argv[1], sys.argv[2], "out/copy")
except tfds_adapters.Error as error:
    print(error)
"""
    message = python(code, build(files="a.root").data_dir, file_format)
    assert "out/copy: cannot write it: " in message
    assert "File too large" in message
    assert not list(Path("out").iterdir())


def raising(error):
    def method(*arguments, **options):
        raise error

    return method


def test_a_lack_of_memory_is_a_message_and_the_build_resumes(monkeypatch):
    write_root("a.root", toy_events(50))
    with monkeypatch.context() as patched:
        patched.setattr(Finisher, "finish", raising(MemoryError()))
        done = command("build", "a.root")
    assert done.returncode == 1
    assert "error: ran out of memory; a build resumes" in done.stderr
    assert "Pass 1:   0%" not in command("build", "a.root").stderr


@pytest.mark.parametrize(
    ("error", "message"),
    [(MemoryError(), "ran out of memory"), (OSError(24, "Too many open files"), "Too many open")],
)
def test_a_healthy_file_is_not_skipped_for_a_shortage(error, message, monkeypatch):
    write_root("a.root", toy_events(50))
    Path("b.csv").write_text("MET_pt\n1\n2\n")
    recipe = {"files": ["a.root", "b.csv"], "on_bad_file": "skip", "identifiers": []}
    recipe["branches"] = ["MET_pt"]
    with monkeypatch.context() as patched:
        patched.setattr(RootTable, "read", raising(error))
        with pytest.raises(hep_datasets.Error, match=rf"a\.root: {message}"):
            build(recipe)
    assert len(stored(build(recipe))["origin/entry"]) == 52


@pytest.mark.parametrize(
    ("expression", "meant"),
    [("int(x)", None), ("sqr(x)", "sqrt"), ("cso(x)", "cos"), ("phy", "phi"), ("pt", None)],
)
def test_only_likely_spellings_are_suggested(expression, meant):
    write_root("a.root", {"x": [1.0], "phi": [1.0], "opt2": [1.0]})
    with pytest.raises(hep_datasets.Error, match=r"allowed functions|no branch") as caught:
        build({"files": "a.root", "select": [f"{expression} > 0"]})
    assert str(caught.value).partition("Did you mean ")[2].strip("'?") == (meant or "")
