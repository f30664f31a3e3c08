"""The benchmark's input files, made once and kept."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import awkward as ak
import fastavro
import numpy as np
import pyarrow.csv
import uproot

PROJECT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("HEP_DATASETS_SHARED", PROJECT.parent / "shared")).resolve()
TOOLS = Path(os.environ.get("HEP_DATASETS_TOOLS", PROJECT / ".tools")).resolve()
FOLDER = TOOLS / "benchmark"
SAMPLE = SHARED / "samples/root/nanoAOD_2015_CMS_Open_Data_ttbar.root"
BRANCHES = SHARED / "benchmark/typical_branches.txt"
FILE_EVENTS = 200_000


@dataclass(frozen=True)
class Workload:
    name: str
    files: tuple[Path, ...]
    events: int
    keys: dict[str, Any]

    def recipe(self, files: tuple[Path, ...] = (), **keys: Any) -> Path:
        path = FOLDER / f"{self.name}.yaml"
        path.write_text(
            json.dumps({"files": list(map(str, files or self.files))} | self.keys | keys)
        )
        return path


def _grown(seed: int) -> Path:
    if not (path := FOLDER / f"nano-{seed}.root").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        grow = [
            sys.executable,
            SHARED / "benchmark/grow_sample.py",
            SAMPLE,
            FOLDER / "part",
            str(FILE_EVENTS),
        ]
        subprocess.run([*map(str, grow), "--seed", str(seed)], check=True)
        (FOLDER / "part").rename(path)
    return path


def typical() -> Workload:
    return Workload(
        "typical",
        tuple(map(_grown, range(5))),
        5 * FILE_EVENTS,
        {"branches": BRANCHES.read_text().split()},
    )


def wide() -> Workload:
    return Workload("wide", (_grown(0),), FILE_EVENTS, {})


def repeated(workload: Workload, times: int) -> Workload:
    """More events through hard links, which are files of their own to a build."""
    links = []
    for copy in range(times):
        for path in workload.files:
            links.append(FOLDER / f"link-{copy}-{path.name}")
            if not links[-1].exists():
                links[-1].hardlink_to(path.resolve())
    return Workload(
        f"{workload.name}_x{times}", tuple(links), times * workload.events, workload.keys
    )


def _write_tree(path: Path, columns: dict[str, Any], **options: Any) -> None:
    """`columns` has a record for each collection, whose fields carry their full names."""
    with uproot.recreate(FOLDER / "part", **options) as file:
        types = {name: values.type.content for name, values in columns.items()}
        tree = file.mktree("Events", types, field_name=lambda _, inner: inner)
        for start in range(0, len(next(iter(columns.values()))), 10_000):
            tree.extend({name: values[start : start + 10_000] for name, values in columns.items()})
    (FOLDER / "part").rename(path)


def _typical_columns(path: Path, events: int | None = None) -> Any:
    return uproot.open(path)["Events"].arrays(BRANCHES.read_text().split(), entry_stop=events)


def _as_collections(events: Any) -> dict[str, Any]:
    columns = {name: events[name] for name in events.fields if events[name].ndim == 1}
    for kind in ("Jet", "Muon", "Electron"):
        columns[kind] = ak.zip(
            {name: events[name] for name in events.fields if name.startswith(kind)}
        )
    return columns


def lzma() -> Workload:
    """The typical branches and the identifiers, compressed as production NanoAOD is."""
    plain = typical()
    for source in plain.files:
        if not (path := FOLDER / f"lzma-{source.name}").exists():
            identifiers = uproot.open(source)["Events"].arrays(
                ["run", "luminosityBlock", "event"], how=dict
            )
            _write_tree(
                path,
                _as_collections(_typical_columns(source)) | identifiers,
                compression=uproot.LZMA(9),
            )
    return Workload(
        "lzma",
        tuple(FOLDER / f"lzma-{path.name}" for path in plain.files),
        plain.events,
        plain.keys,
    )


def jets() -> Workload:
    """128 places, about 40 of them filled, and 17 features."""
    events, path = 100_000, FOLDER / "jets.root"
    if not path.exists():
        rng = np.random.default_rng(0)
        counts = rng.gamma(9, 40.5 / 9, events).astype(int).clip(1, 128)
        values = {
            f"part_{index}": rng.normal(size=counts.sum()).astype("f2").astype("f4")
            for index in range(17)
        }
        _write_tree(
            path, {"part": ak.unflatten(ak.zip(values), counts)}, compression=uproot.ZLIB(1)
        )
    return Workload(
        "jets", (path,), events, {"inputs": {"particles": {"objects": ["part_*"], "length": 128}}}
    )


def input_formats() -> list[Path]:
    """100,000 typical events in each input format. CSV has no lists, so it gets the flat branches."""
    paths = [
        FOLDER / f"events.{suffix}"
        for suffix in ("root", "parquet", "avro", "snappy.avro", "jsonl", "csv")
    ]
    if not paths[-1].exists():
        events = _typical_columns(_grown(0), 100_000)
        rows, flat = events.to_list(), [name for name in events.fields if events[name].ndim == 1]
        _write_tree(paths[0], _as_collections(events), compression=uproot.ZLIB(1))
        ak.to_parquet(events, paths[1], extensionarray=False, row_group_size=50_000)
        fields = [
            {"name": n, "type": "float" if n in flat else {"type": "array", "items": "float"}}
            for n in events.fields
        ]
        for path, codec in zip(paths[2:4], ("null", "snappy"), strict=True):
            with path.open("wb") as file:
                fastavro.writer(
                    file, {"type": "record", "name": "Event", "fields": fields}, rows, codec, 64_000
                )
        paths[4].write_text("".join(json.dumps(row) + "\n" for row in rows))
        pyarrow.csv.write_csv(ak.to_arrow_table(events[flat], extensionarray=False), paths[5])
    return paths


def small_files(count: int) -> Workload:
    if not (path := FOLDER / "small.root").exists():
        _write_tree(path, _as_collections(_typical_columns(_grown(0), 200)))
    return repeated(Workload("small", (path,), 200, typical().keys), count)
