"""Running one build, one baseline or one measurement, each in a process of its own."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from workloads import BRANCHES, FOLDER, SHARED, TOOLS, Workload

HERE = Path(__file__).parent
DATA = FOLDER / "data"


@dataclass(frozen=True)
class Built:
    seconds: float
    folder: Path
    peak_bytes: int
    """Of the one process that used most."""
    scratch_bytes: int
    """The most that lay on disk beside the shards, if that was watched."""

    @property
    def nbytes(self) -> int:
        return sum(path.stat().st_size for path in self.folder.iterdir())


def last_json(*words: Any) -> Any:
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=True,
        env=os.environ | {"NO_GCE_CHECK": "true"},
    )
    if done.returncode:
        sys.exit(f"{words} failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def build(recipe: Path, *flags: str, watch: bool = False) -> Built:
    """From the start of `hep-datasets build` to its exit, into an empty data directory."""
    shutil.rmtree(DATA, ignore_errors=True)
    os.sync()  # so that this build does not pay for the last one's writes
    words = [
        Path(sys.executable).with_name("hep-datasets"),
        "build",
        recipe,
        "--data-dir",
        DATA,
        *flags,
    ]
    start, peak, scratch = time.perf_counter(), 0, 0
    with psutil.Popen(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as running:
        while watch and running.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                peak = max(
                    peak, *(_peak(process.pid) for process in (running, *running.children()))
                )
                scratch = max(
                    scratch,
                    sum(path.stat().st_size for path in DATA.glob("*/*/incomplete/*.spill")),
                )
            time.sleep(0.2)
        folder = running.communicate()[0].strip()
    if running.returncode:
        sys.exit(f"{words} failed")
    return Built(time.perf_counter() - start, Path(folder), peak, scratch)


def _peak(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def rates(path: Path, *measures: str) -> dict[str, float]:
    os.sync()  # so that reading does not share the cores with the build's writes
    found = last_json(
        sys.executable, HERE / "rates.py", *(word for name in measures for word in (name, path))
    )
    return dict(zip(measures, found, strict=True))


def baselines(workload: Workload) -> dict[str, float]:
    """On the workload's first file. They handle one example at a time, so a part of it gives their rates."""
    options = (
        ["--branches", BRANCHES, "--events", 100_000] if workload.keys else ["--events", 20_000]
    )
    found: dict[str, float] = last_json(
        sys.executable, SHARED / "benchmark/baselines.py", workload.files[0], *options
    )
    return found


def peers(workload: Workload) -> dict[str, float]:
    root = [
        "micromamba",
        "run",
        "--prefix",
        TOOLS / "root",
        "python",
        HERE / "peers/root_loader.py",
    ]
    weaver = [TOOLS / "weaver/bin/python", HERE / "peers/weaver_loader.py"]
    # An even number of files, because weaver gives each worker whole ones.
    return {
        name: last_json(*words, BRANCHES, *workload.files[:2])
        for name, words in (("RDataLoader", root), ("weaver", weaver))
    }
