"""Whether a build is a newer version of another of its name, or only shares the name."""

import contextlib
from pathlib import Path
from typing import Any

from hep_datasets.basics.errors import Error
from hep_datasets.datasets import catalog
from hep_datasets.datasets.record import Record

_KEYS_THAT_MAY_DIFFER = ("name", "files", "seed", "storage")


def supersedes(newer: Record, older: Record) -> bool:
    """In doubt it says no, because the older build may then be removed."""
    if newer.partial or newer.name != older.name or newer.created <= older.created:
        return False
    if newer.recipe_file and older.recipe_file:
        return newer.recipe_file == older.recipe_file and newer.overrides == older.overrides
    # Without a file, an edited recipe cannot be told from a second one, such as a variation.
    same_preproc = newer.overrides.get("preproc") == older.overrides.get("preproc")
    return same_preproc and _meaning(newer) == _meaning(older) and _paths(newer) >= _paths(older)


def warning_of_taken_name(record: Record, data_dir: Path) -> list[str]:
    """Call it before the build is committed, while the name still means the earlier one."""
    earlier = None
    with contextlib.suppress(Error):  # another build's damage is no reason to stop
        earlier = catalog.newest(data_dir, record.name)
    if record.partial or not earlier:
        return []

    other = earlier.record
    if record.recipe_file and other.recipe_file and record.recipe_file != other.recipe_file:
        origin = other.recipe_file
    elif _paths(record).isdisjoint(_paths(other)):
        origin = other.files[0].path
    else:
        return []
    return [
        f"the name {record.name} now means this build, and no longer {earlier.full_name}, "
        f"which was made from {origin}; give each its own with --name, or name: in the recipe"
    ]


def _meaning(record: Record) -> dict[str, Any]:
    return {key: value for key, value in record.recipe.items() if key not in _KEYS_THAT_MAY_DIFFER}


def _paths(record: Record) -> set[str]:
    return {file.path for file in record.files}
