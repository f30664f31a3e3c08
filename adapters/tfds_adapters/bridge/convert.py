"""Copying a prepared dataset into another format."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tensorflow_datasets.core import dataset_info
from tqdm import tqdm

from tfds_adapters.encoding.layout import Layout
from tfds_adapters.errors import Error, reading
from tfds_adapters.formats import shard_class
from tfds_adapters.formats.naming import renamed, shard_name, template
from tfds_adapters.formats.shard import Shard
from tfds_adapters.native.arrays import Array
from tfds_adapters.reading import manifest
from tfds_adapters.reading.split import Span, Split


def convert(
    directory: str | os.PathLike[str],
    file_format: str,
    out: str | os.PathLike[str],
    naming: str | None = None,
) -> Path:
    """Writes the dataset in `directory` to the new folder `out`, which appears whole or not at all.

    Shards, order and metadata are kept, and the source is only read.
    """
    source, target = Path(directory).expanduser().resolve(), Path(out).expanduser().resolve()
    kind = shard_class(file_format)
    style = naming or kind.naming
    template(style)
    if not (source / "dataset_info.json").is_file():
        raise Error(f"{source}: not a TFDS dataset: it has no dataset_info.json")
    if target.is_relative_to(source):
        raise Error(f"{target}: the output must lie outside the dataset it is made from")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise Error(f"{target}: already exists; choose a new or empty folder")
    with reading(source, "its metadata is damaged"):
        proto = dataset_info.read_proto_from_builder_dir(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="incomplete.", dir=target.parent) as scratch:
        staged = Path(scratch, "dataset")
        staged.mkdir()
        _copy(source, proto, staged, kind, style)
        staged.replace(target)
    return target


def _copy(source: Path, proto: Any, target: Path, kind: type[Shard], style: str) -> None:
    stored = manifest.manifest_in(source)
    layout = stored.columns if stored else None
    old = shard_class(proto.file_format or "tfrecord")
    splits = dataset_info.get_split_dict_from_proto(proto, source, old.name)
    checksums, old_shards = {}, set()
    with tqdm(
        total=splits.total_num_examples, desc=f"Writing {kind.name}", unit=" examples", disable=None
    ) as progress:
        for split in splits.values():
            for index, (path, length) in enumerate(
                zip(split.filepaths, split.shard_lengths, strict=True)
            ):
                name = shard_name(proto.name, split.name, kind.name, style, index, split.num_shards)
                with reading(path):
                    if stored and manifest.checksum(path) != stored.checksums.get(path.name):
                        raise Error("damaged: its checksum is not the stored one")
                rows = Split(old, [Span(os.fspath(path), 0, length, length)], layout)
                _copy_shard(rows, str(target / name), kind, layout, progress)
                old_shards.add(path.name)
                if layout:
                    checksums[name] = manifest.checksum(target / name)

    for path in source.iterdir():
        # Shards of every format stay behind, and so do Riegeli's lists of positions in them.
        name = path.name.removesuffix("_index.json")
        if name in old_shards or (
            name.startswith(f"{proto.name}-") and renamed(name, kind.name, style)
        ):
            continue
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, target / path.name)
    proto.file_format = tfds.core.FileFormat(kind.name).value
    del proto.alternative_file_formats[:]
    for split in proto.splits:
        split.filepath_template = template(style)
    dataset_info.write_dataset_info_proto(proto, target)
    if layout:
        manifest.write_manifest(target, layout, checksums)


def _copy_shard(
    rows: Split, path: str, kind: type[Shard], layout: Layout | None, progress: Any
) -> None:
    def pieces() -> Iterator[Array]:
        cuts = rows.block_firsts(0)
        for index in range(len(cuts) - 1):
            yield np.arange(cuts[index], cuts[index + 1])
            progress.update(int(cuts[index + 1] - cuts[index]))

    if layout:
        kind.write_columns(path, layout, (rows.columns(piece, layout) for piece in pieces()))
    else:
        kind.write_records(path, (record for piece in pieces() for record in rows.records(piece)))
    with reading(path):
        if (written := kind(path).length) != len(rows):
            raise Error(f"{written} examples were written in place of {len(rows)}")
