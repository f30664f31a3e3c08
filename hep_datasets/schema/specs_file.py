"""`specs.json`, in every format version."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from hep_datasets.basics import documents
from hep_datasets.basics.errors import reading
from hep_datasets.schema import mlaas4hep
from hep_datasets.schema.groups import Group
from hep_datasets.schema.losses import Losses
from hep_datasets.schema.specs import SpecsData

FILE_NAME = "specs.json"


def specs_path(path: str | os.PathLike[str]) -> Path:
    """The file that is meant by a specs file's path, or by a dataset's folder."""
    file = Path(path).expanduser()
    if file.is_dir():
        return file / FILE_NAME
    return file


def read_specs(path: str | os.PathLike[str]) -> SpecsData:
    """From a specs file, ours or MLaaS4HEP's, or from the folder of a dataset."""
    file = specs_path(path)
    documents.check_stored(file)
    with reading(file, "not a valid specs file"):
        document = json.loads(file.read_bytes())
        if "jdim" in document:
            specs = mlaas4hep.from_document(document)
        else:
            specs = documents.from_builtins(document, SpecsData)
        specs.check()
    return _with_known_gaps(specs, file)


def write_specs(specs: SpecsData, path: str | os.PathLike[str]) -> None:
    Path(path).write_text(documents.to_json(specs))


@dataclass(frozen=True)
class _RecordedLosses:
    """The one part of `build.json` that is needed here."""

    features: dict[str, dict[str, Losses]]


def _with_known_gaps(specs: SpecsData, file: Path) -> SpecsData:
    """Adds what else is known of missing values, where only a fill shows them.

    The file speaks of `train` alone, and in format version 1 only through its counts. A dataset's
    `build.json` speaks of all splits.
    """
    if not any(group.masks_whole_objects for group in specs.groups):
        return specs
    recorded = _recorded_losses(file)
    groups = []
    for group in specs.groups:
        if group.masks_whole_objects:
            group = _group_with_known_gaps(group, recorded.get(group.name, {}))
        groups.append(group)
    return replace(specs, groups=tuple(groups))


def _recorded_losses(specs_file: Path) -> dict[str, dict[str, Losses]]:
    record = specs_file.with_name("build.json")
    is_in_a_dataset = specs_file.name == FILE_NAME and specs_file.with_name("shards.json").exists()
    if not is_in_a_dataset or not record.exists():
        return {}
    documents.check_stored(record)
    with reading(record, "not a valid record file"):
        return msgspec.convert(json.loads(record.read_bytes()), _RecordedLosses).features


def _group_with_known_gaps(group: Group, recorded: dict[str, Losses]) -> Group:
    objects_in_train = max(feature.count for feature in group.features)
    features = []
    for feature in group.features:
        if feature.count < objects_in_train or recorded.get(feature.name, Losses()).missing:
            feature = replace(feature, has_gaps=True)
        features.append(feature)
    return replace(group, features=tuple(features))
