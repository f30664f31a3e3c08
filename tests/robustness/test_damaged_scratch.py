"""Whatever happens to the scratch files, the dataset is that of an undisturbed build."""

import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from hep_datasets.building import first_pass, merging, spill, write
from hep_datasets.datasets import making
from support import command, contents

PAGE = 4096
FLAGS = ["--shard-size", "300kB", "--workers", "1"]


@pytest.fixture(autouse=True)
def _small_tasks(monkeypatch):
    monkeypatch.setattr(first_pass, "TASK_BYTES", (400_000, 400_000))


def built(recipe, data_dir="data"):
    done = command("build", recipe, *FLAGS, "--data-dir", data_dir)
    assert done.returncode == 0, done.stderr
    return contents(done.stdout.strip())


def interrupted(recipe, monkeypatch, shards_written):
    """The work folder of a build that Ctrl-C stopped in pass 2."""
    run = write.WriteTask.run
    finished = []

    def run_or_stop(task, work):
        if len(finished) == shards_written:
            raise KeyboardInterrupt
        finished.append(task)
        return run(task, work)

    with monkeypatch.context() as patch:
        patch.setattr(write.WriteTask, "run", run_or_stop)
        assert command("build", recipe, *FLAGS, "--data-dir", "stopped").returncode == 130
    (work,) = Path("stopped").glob("*/*/incomplete")
    return work


def damage(path, how, chance):
    data = bytearray(path.read_bytes())
    position = chance.randrange(len(data))
    page = slice(position - position % PAGE, position - position % PAGE + PAGE)
    if how == "zeroed page":
        data[page] = bytes(len(data[page]))
    elif how == "misplaced page":
        data[page] = (data[page.stop :] + data[::-1])[: len(data[page])]
    elif how == "flipped bit":
        data[position] ^= 1 << chance.randrange(8)
    elif how == "cut short":
        del data[position:]
    path.write_bytes(data)
    if how == "lost":
        path.unlink()


def check_recovery(recipe, monkeypatch, patterns, ways):
    expected = built(recipe, "undisturbed")
    work = interrupted(recipe, monkeypatch, shards_written=2).relative_to("stopped")
    chance = random.Random(0)
    for pattern in patterns:
        for how in ways:
            shutil.rmtree("data", ignore_errors=True)
            shutil.copytree("stopped", "data")
            damage(chance.choice(sorted(Path("data", work).glob(pattern))), how, chance)
            assert built(recipe) == expected, (pattern, how)


def test_a_zeroed_page_is_made_again(recipe, monkeypatch):
    patterns = ["scan-*.spill", "scan-*.json", "dataset/*"]
    check_recovery(recipe, monkeypatch, patterns, ["zeroed page"])


@pytest.mark.stress
@pytest.mark.parametrize("merged", [False, True])
def test_any_damage_to_any_file_is_made_good(recipe, monkeypatch, merged):
    patterns = ["scan-*.spill", "*.values", "dataset/*"]
    patterns += [f"{task}-*.json" for task in ("describe", "scan", "look", "write")]
    if merged:
        monkeypatch.setattr(merging, "FAN_IN", 2)
        monkeypatch.setattr(merging, "MANY_READS", 1)
        monkeypatch.setattr(merging, "SMALL_READ_BYTES", 10**9)
        patterns = ["merge-*.spill", "merge-*.json", "scan-*.json", "look-*.json"]
    ways = ["zeroed page", "misplaced page", "flipped bit", "cut short", "lost"]
    check_recovery(recipe, monkeypatch, patterns, ways)


def test_damage_between_the_passes_of_one_run_is_made_good(recipe, monkeypatch):
    expected = built(recipe, "undisturbed")
    second_pass = making.second_pass
    for place in ("index", "records"):
        attempts = []

        def after_damage(
            finisher, bundles, splits, settings, work, runner, place=place, seen=attempts
        ):
            if not seen:
                offset = bundles[1].offset if place == "index" else bundles[1].records_offset
                with (work / bundles[1].file).open("r+b") as file:
                    file.seek(offset + PAGE)
                    file.write(bytes(PAGE))
            seen.append(place)
            return second_pass(finisher, bundles, splits, settings, work, runner)

        monkeypatch.setattr(making, "second_pass", after_damage)
        assert built(recipe, place) == expected
        assert len(attempts) == 2


def test_a_disk_that_keeps_damaging_stops_the_build(recipe, monkeypatch):
    append_bundle = spill.append_bundle

    def append_badly(file, *arguments):
        bundle = append_bundle(file, *arguments)
        file.seek(-8, os.SEEK_CUR)
        file.write(b"damaged!")
        return bundle

    monkeypatch.setattr(spill, "append_bundle", append_badly)
    done = command("build", recipe, *FLAGS)
    assert done.returncode == 1
    assert ".spill: this scratch file is damaged yet again; check the disk" in done.stderr
    assert not list(Path("data").glob("*/*/1.0.0"))


def test_every_file_is_flushed_before_the_dataset_gets_its_name(recipe, monkeypatch):
    fsync = os.fsync
    flushed = set()

    def noting_fsync(descriptor):
        if not list(Path("data").glob("*/*/1.0.0")):
            flushed.add(os.fstat(descriptor)[stat.ST_INO])
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting_fsync)
    built(recipe)
    (folder,) = Path("data").glob("*/*/1.0.0")
    assert {path.stat().st_ino for path in (folder, *folder.iterdir())} <= flushed
