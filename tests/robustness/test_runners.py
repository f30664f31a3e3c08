"""One worker, a pool, Dask and Beam store the same bytes."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import distributed
import pytest
import tensorflow_datasets as tfds
from apache_beam.options.pipeline_options import PipelineOptions

import hep_datasets
from hep_datasets.building import first_pass
from support import build, command, contents, wait_for

pytestmark = pytest.mark.stress


@pytest.fixture(autouse=True)
def _small_tasks(monkeypatch):
    monkeypatch.setattr(first_pass, "TASK_BYTES", (400_000, 400_000))


@pytest.fixture(scope="module")
def expected(recipe, tmp_path_factory):
    return contents(
        build(
            recipe, shard_size="100kB", workers=1, data_dir=tmp_path_factory.mktemp("data")
        ).data_dir
    )


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": None,
        "worker_dashboard_address": None,
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        cluster.get_client() as made,
    ):
        yield made


def test_two_workers_from_a_script_without_a_main_guard(recipe, expected):
    call = f"tfds.builder('hep_events', recipe={str(recipe)!r}, shard_size='100kB', workers=2)"
    Path("script.py").write_text(
        f"import hep_datasets, tensorflow_datasets as tfds\n{call}.download_and_prepare()\n"
    )
    subprocess.run([sys.executable, "script.py"], check=True, timeout=300)
    assert contents(next(Path("data").glob("*/*/1.0.0"))) == expected


def test_dask_by_address(recipe, expected, client):
    with distributed.get_task_stream(client) as ran:
        done = command(
            "build", recipe, "--shard-size", "100kB", "--scheduler", client.scheduler.address
        )
    assert contents(done.stdout.strip()) == expected
    assert {task["key"].partition("-")[0] for task in ran.data} == {
        "describe",
        "scan",
        "look",
        "write",
    }
    assert len({task["worker"] for task in ran.data}) == 2


def test_dask_with_a_client_and_a_worker_that_is_killed(recipe, expected, client, tmp_path):
    pids = set(client.run(os.getpid).values())

    def kill():
        wait_for(lambda: list(tmp_path.glob("data/*/*/incomplete/scan-*.json")))
        os.kill(min(pids), signal.SIGKILL)

    (killer := threading.Thread(target=kill)).start()
    assert contents(build(recipe, shard_size="100kB", scheduler=client).data_dir) == expected
    killer.join()
    assert min(pids) not in client.run(os.getpid).values()


def on_beam(recipe, **arguments):
    builder = tfds.builder("hep_events", recipe=recipe, shard_size="100kB", **arguments)
    options = PipelineOptions(["--runner=FnApiRunner"])
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(beam_options=options))
    return builder


def test_beam(recipe, expected, monkeypatch):
    monkeypatch.delattr("hep_datasets.building.runners.LocalRunner.execute")
    monkeypatch.setattr(
        "hep_datasets.building.runners.LocalRunner.__abstractmethods__", frozenset()
    )
    assert contents(on_beam(recipe).data_dir) == expected


def test_errors_come_back_from_both_as_they_are(client):
    Path("bad.root").write_text("not ROOT")
    for attempt in (
        lambda: on_beam({"files": "bad.root"}),
        lambda: build(files="bad.root", scheduler=client),
    ):
        with pytest.raises(
            hep_datasets.Error, match=r"^/\S+bad\.root: truncated, or not a ROOT file"
        ):
            attempt()
