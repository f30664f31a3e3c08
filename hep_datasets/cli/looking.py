"""The commands that show what a file or a dataset holds."""

import dataclasses
import json
import sys
from argparse import Namespace
from pathlib import Path

from hep_datasets.basics.errors import Error
from hep_datasets.basics.messages import printable
from hep_datasets.basics.names import DATASET
from hep_datasets.datasets import catalog
from hep_datasets.inspection.builds import builds_text, overview
from hep_datasets.inspection.contents import contents
from hep_datasets.inspection.files import File, find
from hep_datasets.planning.schemas import matcher
from hep_datasets.recipe.files import TOY


def _dataset(target: str, data_dir: str | None) -> Path | None:
    """The dataset's folder, or None if `target` means a file."""
    path, name = Path(target).expanduser(), target.removeprefix(f"{DATASET}/")
    if "://" in target or path.is_file():
        return None
    if not path.is_dir() and (
        "/" in name or (path.suffix and not catalog.builds(catalog.data_directory(data_dir), name))
    ):
        return None
    return catalog.dataset_directory(target, data_dir)


def inspect(arguments: Namespace) -> None:
    directory, pattern = _dataset(arguments.target, arguments.data_dir), arguments.pattern
    if arguments.storage:
        _storage(arguments, directory)
        return
    found = (
        overview(directory, pattern)
        if directory
        else contents(File.at(find(arguments.target, arguments.data_dir), arguments.tree), pattern)
    )
    print(json.dumps(dataclasses.asdict(found), indent=1) if arguments.json else found.text())


def _storage(arguments: Namespace, directory: Path | None) -> None:
    from hep_datasets.inspection.measuring import dataset_storage, file_storage

    if directory:
        storage = dataset_storage(directory)
    else:
        storage = file_storage(find(arguments.target, arguments.data_dir), arguments.tree)
    matches = matcher(arguments.pattern or "*").fullmatch
    shown = [column for column in storage.columns if matches(column.name)]
    if arguments.pattern and not shown:
        raise Error(f"{storage.name}: no column matches {arguments.pattern!r}")
    print(json.dumps(storage.figures(shown), indent=1) if arguments.json else storage.text(shown))


def init(arguments: Namespace) -> None:
    from hep_datasets.inspection.starter import starter_recipe

    out = arguments.out and Path(arguments.out).expanduser()
    if out and out.exists():
        raise Error(f"{out}: it exists already; remove it, or give another name")
    location = find(arguments.file)
    path = arguments.file if arguments.file.startswith(TOY) else location.path
    recipe = starter_recipe(File.at(location, arguments.tree), path, out.stem if out else None)
    if not out:
        print(recipe, end="")
        return
    with out.open("x", encoding="utf-8") as file:
        file.write(recipe)
    print(printable(str(out)))


def report(arguments: Namespace) -> None:
    from hep_datasets.report.writing import write_report

    directory = catalog.dataset_directory(arguments.dataset, arguments.data_dir)
    summary, written = write_report(directory, Path(arguments.out).expanduser())
    print(summary, file=sys.stderr)
    for path in written:
        print(printable(str(path)))


def list_builds(arguments: Namespace) -> None:
    root = catalog.data_directory(arguments.data_dir)
    if found := catalog.builds(root):
        print(builds_text(found))
    else:
        print(printable(f"no builds in {root}"), file=sys.stderr)
