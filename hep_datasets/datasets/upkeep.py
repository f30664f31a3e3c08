"""Checking stored datasets, and removing what is no longer needed."""

import json
import re
import shutil
from pathlib import Path

from tqdm import tqdm

from hep_datasets.basics.errors import Error, reading
from hep_datasets.basics.messages import listing, warn
from hep_datasets.basics.names import DATASET
from hep_datasets.building import workspace
from hep_datasets.building.request import FINGERPRINT_DIGITS
from hep_datasets.datasets import catalog, record
from hep_datasets.specs import Specs
from tfds_adapters.encoding.examples import example_codec
from tfds_adapters.formats import shard_class
from tfds_adapters.formats.naming import TEMPLATES, shard_name
from tfds_adapters.reading import manifest

_METADATA = re.compile(r"(dataset_info|features|shards|specs|build)\.json|.*\.labels\.txt")


def verify(directory: Path) -> tuple[int, list[str]]:
    """The number of shards, and a line for each thing that is wrong."""
    stored = manifest.manifest_in(directory)
    if not stored:
        raise Error(
            f"{directory}: it has no {manifest.FILE_NAME}, so there are no checksums to check against"
        )
    with reading(directory / "dataset_info.json"):
        info = json.loads((directory / "dataset_info.json").read_bytes())
        kind, lengths = shard_class(info["fileFormat"]), {}
        for split in info["splits"]:
            style = {template: name for name, template in TEMPLATES.items()}[
                split["filepathTemplate"]
            ]
            for index, length in enumerate(split["shardLengths"]):
                lengths[
                    shard_name(
                        info["name"],
                        split["name"],
                        kind.name,
                        style,
                        index,
                        len(split["shardLengths"]),
                    )
                ] = int(length)
    problems = [
        f"{directory / name}: dataset_info.json does not list it"
        for name in stored.checksums.keys() - lengths.keys()
    ]
    for name, length in tqdm(lengths.items(), "Checking", unit=" shards", disable=None):
        try:
            with reading(directory / name):
                if manifest.checksum(directory / name) != stored.checksums.get(name):
                    raise Error("its checksum is not the stored one")
                if (
                    found := kind(str(directory / name), example_codec(stored.columns).size).length
                ) != length:
                    raise Error(
                        f"it holds {found:,} examples, and dataset_info.json says {length:,}"
                    )
        except Error as error:
            problems.append(str(error))
    for load in (Specs.load, record.Record.load, _read_features):
        try:
            load(directory)
        except Error as error:
            problems.append(str(error))
    return len(lengths), problems


def _read_features(directory: Path) -> None:
    with reading(directory / "features.json"):
        json.loads((directory / "features.json").read_bytes())


def clean(data_dir: Path, *, superseded: bool, dry_run: bool) -> list[tuple[Path, int]]:
    """Each folder that is removed, with its size. A build that is running holds its lock, and is left alone."""
    removed = []
    for lock in sorted((data_dir / DATASET).glob(f"*/{workspace.WORK}/{workspace.LOCK}")):
        if _is_ours(lock.parents[1]) and not lock.parent.is_symlink():
            with workspace.locked(lock.parent, wait=False) as held:
                if held:
                    removed.append((lock.parent, _size(lock.parent)))
                    if not dry_run:
                        workspace.remove(lock.parent)
    for build in _superseded(data_dir) if superseded else ():
        work, shards = (
            build.directory.parent / workspace.WORK,
            manifest.manifest_in(build.directory),
        )
        ours = shards.checksums if shards else {}
        if others := [
            p.name
            for p in build.directory.iterdir()
            if p.name not in ours and not _METADATA.fullmatch(p.name)
        ]:
            warn(
                f"{build.directory} is superseded, but is kept because it also holds {listing(others)}"
            )
        elif dry_run:
            removed.append((build.directory, build.nbytes))
        else:
            with workspace.locked(work, wait=False) as held:
                if held:
                    removed.append((build.directory, build.nbytes))
                    shutil.rmtree(
                        build.directory.rename(work / "superseded")
                    )  # so that no half of it is ever found
                    workspace.remove(work)
    return removed


def _is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and bool(
        re.fullmatch(rf".+-[0-9a-f]{{{FINGERPRINT_DIGITS}}}", folder.name)
    )


def _superseded(data_dir: Path) -> list[catalog.Build]:
    """Builds for which there is a newer, whole one of the same name and format."""
    builds = [
        b
        for b in catalog.builds(data_dir)
        if _is_ours(b.directory.parent) and not b.directory.is_symlink()
    ]
    newest = {
        (build.record.name, build.file_format): build
        for build in builds
        if not build.record.partial
    }
    return [
        build
        for build in builds
        if newest.get((build.record.name, build.file_format), build).record.created
        > build.record.created
    ]


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
