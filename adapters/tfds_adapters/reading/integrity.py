"""Checking a dataset's metadata files against the checksums in its manifest.

A `directory` here is a `pathlib.Path`, or TFDS's kind of path, which may lie in a bucket.
"""

import json
from pathlib import Path
from typing import Any

from tfds_adapters.errors import Error, reading
from tfds_adapters.reading import cross_checks, manifest
from tfds_adapters.reading.manifest import BUILD_FILE, INFO_FILE, SPECS_FILE, Manifest

_REMEDY = "Restore the file, or remove the dataset's folder and build it again."
IF_DELIBERATE = (
    "If the change was deliberate, undo it and edit a copy outside the folder, or keep it by "
    f'deleting the "metadata" entry of {manifest.FILE_NAME}, which holds these checksums.'
)

# build.json grows with the number of input files, and reading examples does not need it. Beyond
# this size it is left to those who do read it.
_LARGEST_RECORD_ON_OPENING = 8 << 20
_HEADER_BYTES = 64

# What a build puts in dataset_info.json. TFDS's own tools add other keys.
_BUILT_INFO_KEYS = {
    "configName",
    "description",
    "fileFormat",
    "moduleName",
    "name",
    "splits",
    "supervisedKeys",
    "version",
}


def is_ours(directory: Any) -> bool:
    """Whether a build or `convert` wrote this folder, even if one file is damaged or lost."""
    if _has_our_header(directory / manifest.FILE_NAME):
        return True
    return _has_our_header(directory / BUILD_FILE) and _has_our_header(directory / SPECS_FILE)


def _has_our_header(path: Any) -> bool:
    if not path.exists():
        return False
    with reading(path), path.open("rb") as file:
        return manifest.stated_version(file.read(_HEADER_BYTES)) is not None


def check_stored(path: Path) -> None:
    """Raises an `Error` if `path` is a metadata file of a dataset, and is not what was stored.

    A file that was copied out of a dataset, or that a user added to one, always passes.
    """
    directory = path.parent
    is_metadata = path.name in manifest.METADATA_FILES or path.name.endswith(manifest.LABELS_SUFFIX)
    if not is_metadata or not (directory / manifest.FILE_NAME).exists() or not is_ours(directory):
        return
    stored = _manifest_of(directory)
    if path.name in stored.metadata:
        _raise_if_any(_checksum_problems(directory, stored, [path.name]), stored)


def check_metadata(directory: Any, *, thorough: bool = False) -> None:
    """Raises an `Error` that names each damaged metadata file. Others' datasets always pass.

    Unless `thorough`, this is quick, and leaves out what reading the examples does not rely on.
    """
    if not is_ours(directory):
        return
    stored = _manifest_of(directory)
    _raise_if_any(metadata_problems(directory, stored, thorough=thorough), stored)


def metadata_problems(directory: Any, stored: Manifest, *, thorough: bool) -> list[str]:
    """A line for each metadata file that is damaged or lost."""
    if not stored.metadata:
        return _cross_check_problems(directory, stored, thorough)
    names = [name for name in stored.metadata if name != manifest.FILE_NAME]
    if not thorough and BUILD_FILE in names and _is_large(directory / BUILD_FILE):
        names.remove(BUILD_FILE)
    return _checksum_problems(directory, stored, names)


def _manifest_of(directory: Any) -> Manifest:
    try:
        stored = manifest.manifest_in(directory)
    except Error as error:
        raise Error(f"{str(error).removesuffix('.')}. {_REMEDY}") from error
    if not stored:
        raise Error(f"{directory / manifest.FILE_NAME}: the dataset has lost this file. {_REMEDY}")
    return stored


def _raise_if_any(problems: list[str], stored: Manifest) -> None:
    if not problems:
        return
    message = f"{'; '.join(problems)}. {_REMEDY}"
    if stored.metadata:
        message += f" {IF_DELIBERATE}"
    raise Error(message)


def _is_large(path: Any) -> bool:
    if not path.exists():
        return False
    status = path.stat()
    if isinstance(path, Path):
        return bool(status.st_size > _LARGEST_RECORD_ON_OPENING)
    return bool(status.length > _LARGEST_RECORD_ON_OPENING)


def _checksum_problems(directory: Any, stored: Manifest, names: list[str]) -> list[str]:
    problems = []
    for name in names:
        try:
            _check_file(directory / name, stored.metadata[name])
        except Error as error:
            problems.append(str(error))
    return problems


def _check_file(path: Any, checksum: str) -> None:
    with reading(path):
        if not path.exists():
            raise Error("the dataset has lost this file")
        content = path.read_bytes()
        if manifest.checksum_of_bytes(content) == checksum:
            return
        if path.name == INFO_FILE and _checksum_without_additions(content) == checksum:
            return
        raise Error(manifest.mismatch_text(content))


def _checksum_without_additions(info_content: bytes) -> str | None:
    """The checksum that dataset_info.json had before TFDS added keys to it, or None if it has not.

    `tfds convert_format` does that to note a second format, and it runs without this package.
    """
    info = json.loads(info_content)
    if info.keys() <= _BUILT_INFO_KEYS:
        return None
    built = {key: value for key, value in info.items() if key in _BUILT_INFO_KEYS}
    return manifest.checksum_of_bytes(json.dumps(built, indent=2, sort_keys=True).encode())


def _cross_check_problems(directory: Any, stored: Manifest, thorough: bool) -> list[str]:
    checks = [cross_checks.check_info, cross_checks.check_features]
    if thorough:
        checks += [cross_checks.check_class_names, cross_checks.check_split_sizes]
    problems = []
    for check in checks:
        try:
            check(directory, stored)
        except Error as error:
            if str(error) not in problems:
                problems.append(str(error))
    return problems
