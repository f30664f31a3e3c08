"""The finished builds in a data directory."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from hep_datasets.basics.errors import Error, reading, suggestion
from hep_datasets.basics.messages import listing, warn
from hep_datasets.basics.names import DATASET
from hep_datasets.datasets.record import FILE_NAME, Record
from tfds_adapters.reading import manifest


@dataclass(frozen=True)
class Build:
    directory: Path
    record: Record
    file_format: str

    @classmethod
    def at(cls, directory: Path) -> "Build":
        record = Record.load(directory)
        with reading(directory / "dataset_info.json"):
            return cls(
                directory,
                record,
                json.loads((directory / "dataset_info.json").read_bytes())["fileFormat"],
            )

    @property
    def nbytes(self) -> int:
        return sum(path.stat().st_size for path in self.directory.iterdir())


def data_directory(given: str | os.PathLike[str] | None) -> Path:
    """Where TFDS would keep a dataset."""
    path = os.fspath(given or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets")
    if "://" in path:
        raise Error(f"{path}: the data directory must be on a mounted file system")
    return Path(path).expanduser().absolute()


def builds(data_dir: Path, name: str | None = None) -> list[Build]:
    """Oldest first. `name` may have its fingerprint or not."""
    found = []
    for path in (data_dir / DATASET).glob(f"*/[0-9]*/{FILE_NAME}"):
        config = path.parents[1].name
        if name in (None, config, config.rpartition("-")[0]):
            try:
                found.append(Build.at(path.parent))
            except Error as error:
                if name:
                    raise  # an older build must not quietly stand in for the one that is meant
                warn(str(error))
    return sorted(found, key=lambda build: build.record.created)


def newest(
    data_dir: Path, name: str, file_format: str | None = None, *, preferred: bool = False
) -> Build | None:
    """The newest whole build of a name. A `preferred` format only chooses among builds of the very same events."""
    found = [
        b for b in builds(data_dir, name) if not b.record.partial or b.directory.parent.name == name
    ]
    if found and preferred:
        same = [
            build
            for build in found
            if build.file_format == file_format and _same_events(build, found[-1])
        ]
        return (same or found)[-1]
    return next(
        (build for build in reversed(found) if file_format in (None, build.file_format)), None
    )


def reused(directory: Path) -> Path:
    """Looks over a build that is asked for again."""
    stored = manifest.manifest_in(directory)
    if lost := sorted(
        (stored.checksums if stored else {}).keys() - {path.name for path in directory.iterdir()}
    ):
        raise Error(
            f"{directory}: it has lost {listing(lost)}; remove the folder, and build it again"
        )
    with contextlib.suppress(Error):  # another build's damage is no reason to stop
        own = Build.at(directory)
        latest = None if own.record.partial else newest(directory.parents[2], own.record.name)
        if latest and not _same_events(own, latest):
            warn(
                f"this build exists as {directory.parent.name}, but its name alone means the newer "
                f"{latest.directory.parent.name}; name it in full, or remove the newer one"
            )
    return directory


def _same_events(first: Build, second: Build) -> bool:
    same_inputs = (first.record.recipe, first.record.files) == (
        second.record.recipe,
        second.record.files,
    )
    return same_inputs and _specs(first) == _specs(second)


def _specs(build: Build) -> bytes:
    return (build.directory / "specs.json").read_bytes()


def not_found(data_dir: Path, name: str, file_format: str | None = None) -> Error:
    known = builds(data_dir)
    same_name = [build for build in known if build.record.name == name]
    message = f"no finished build called {name!r}{f' in {file_format}' if file_format else ''} in {data_dir}."
    if same_name:
        others = listing(
            f"{b.directory.parent.name} ({'partial' if b.record.partial else b.file_format})"
            for b in same_name
        )
        return Error(f"{message} These can be named in full: {others}")
    return Error(message + suggestion(name, [build.record.name for build in known]))


def dataset_directory(dataset: str, data_dir: str | None) -> Path:
    """The folder that a command means by a directory or a name."""
    path = Path(dataset).expanduser()
    for info in (
        path / "dataset_info.json",
        *sorted(path.glob("[0-9]*.*.*/dataset_info.json"), reverse=True),
    ):
        if info.is_file():
            return info.parent
    name, root = dataset.removeprefix(f"{DATASET}/"), data_directory(data_dir)
    if "/" in name or (path / FILE_NAME).exists():
        raise Error(f"{path}: not a dataset's folder: it has no dataset_info.json")
    if not (build := newest(root, name)):
        raise not_found(root, name)
    return build.directory
