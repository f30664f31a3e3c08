"""Whether several builds can be read as one, as `tfds.builder_from_directories` does.

A `folder` here is TFDS's kind of path, which may lie in a bucket.
"""

import json
from typing import Any

from hep_datasets.basics import documents
from hep_datasets.basics.errors import Error, reading
from hep_datasets.basics.messages import listing, warn
from hep_datasets.schema.specs import SpecsData
from tfds_adapters.reading import integrity, manifest

_SETTINGS = ("places", "center", "factor", "clip", "pad", "fill_or_pad", "vocabulary")
"""What decides the meaning of a feature's stored number."""


def check_mergeable(folders: list[Any]) -> None:
    """Refuses builds in which one stored number would mean different things."""
    ours = [folder for folder in folders if integrity.is_ours(folder)]
    if not ours:
        return
    for folder in folders:
        if folder not in ours:
            raise Error(f"{folder} is no build of hep_events, and cannot be merged with {ours[0]}")
    with_specs = [folder for folder in ours if (folder / manifest.SPECS_FILE).exists()]
    for other in with_specs[1:]:
        _check_pair(with_specs[0], other)


def _check_pair(first: Any, other: Any) -> None:
    first_specs = _specs_in(first)
    other_specs = _specs_in(other)
    differences = _differences(_facts(first, first_specs), _facts(other, other_specs))
    if differences:
        raise Error(
            f"{first} and {other} cannot be read as one: they differ in {listing(differences)}; "
            f"build the second with the recipe and the format of the first, and --specs {first}"
        )
    differences = _differences(_feature_names(first_specs), _feature_names(other_specs))
    if differences:
        groups = listing(differences)
        warn(f"{first} and {other} are read as one, but have other features in {groups}")


def _differences(first: dict[str, Any], other: dict[str, Any]) -> list[str]:
    # As text, so that a NaN equals itself.
    return [name for name in first | other if repr(first.get(name)) != repr(other.get(name))]


def _facts(folder: Any, specs: SpecsData) -> dict[str, Any]:
    """By what a message calls each."""
    stored = manifest.manifest_in(folder)
    assert stored
    facts = {
        "the format": _json_in(folder, manifest.INFO_FILE).get("fileFormat"),
        "the classes": specs.classes,
    }
    for column in stored.columns:
        facts[f"the column {column.name}"] = column
    for group in specs.groups_and_targets:
        settings = []
        for feature in group.features:
            settings.append([getattr(feature, setting) for setting in _SETTINGS])
        facts[f"the scaling or padding of {group.key}"] = settings
    for target in specs.targets:
        facts[f"the classes of {target.key}"] = target.classes
    for name, words in _json_in(folder, manifest.BUILD_FILE)["vocabularies"].items():
        facts[f"the numbering of the texts in {name}"] = words
    return facts


def _feature_names(specs: SpecsData) -> dict[str, list[str]]:
    names = {}
    for group in specs.groups_and_targets:
        names[group.key] = [feature.name for feature in group.features]
    return names


def _specs_in(folder: Any) -> SpecsData:
    return documents.from_builtins(_json_in(folder, manifest.SPECS_FILE), SpecsData)


def _json_in(folder: Any, file_name: str) -> Any:
    with reading(folder / file_name):
        return json.loads((folder / file_name).read_bytes())
