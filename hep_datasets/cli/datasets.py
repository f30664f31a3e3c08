"""The commands that work on stored datasets."""

import sys
from argparse import Namespace
from pathlib import Path

import tfds_adapters
from hep_datasets.basics.errors import Error, located
from hep_datasets.basics.messages import printable, size_text
from hep_datasets.datasets.catalog import data_directory, dataset_directory


def convert(arguments: Namespace) -> None:
    source = dataset_directory(arguments.dataset, arguments.data_dir)
    print(tfds_adapters.convert(source, arguments.format, arguments.out, arguments.naming))


def export(arguments: Namespace) -> None:
    from hep_datasets.exports import cmssw, mlaas4hep
    from hep_datasets.specs import Specs

    given = Path(arguments.dataset).expanduser()
    source = given if given.is_file() else dataset_directory(arguments.dataset, arguments.data_dir)
    specs, out = Specs.load(source), Path(arguments.out or ".")
    path = (
        out
        if out.suffix == ".json"
        else out / ("preprocess.json" if arguments.to == "cmssw" else "mlaas4hep.json")
    )
    if path.resolve() in (source.resolve(), (source / "specs.json").resolve()):
        raise Error(f"{path}: the export would replace the specs that it is made from")
    path.parent.mkdir(parents=True, exist_ok=True)
    with located(source):
        if arguments.to == "mlaas4hep":
            mlaas4hep.export(specs, path)
        else:
            reference = cmssw.export(specs, path)
            duties = "".join(f"\n  {duty}" for duty in cmssw.left_to_the_producer(specs))
            print(
                printable(
                    f"{path.name} cannot express these, so the code that fills it must:{duties}"
                ),
                file=sys.stderr,
            )
            print(reference)
    print(path)


def verify(arguments: Namespace) -> None:
    from hep_datasets.datasets import upkeep

    directory = dataset_directory(arguments.dataset, arguments.data_dir)
    shards, problems = upkeep.verify(directory)
    if problems:
        raise Error(
            "the dataset is damaged; restore it, or remove its folder and build it again:\n  "
            + "\n  ".join(problems)
        )
    print(printable(f"{directory}: all {shards:,} shards are whole"))


def clean(arguments: Namespace) -> None:
    from hep_datasets.datasets import upkeep

    removed = upkeep.clean(
        data_directory(arguments.data_dir),
        superseded=arguments.superseded,
        dry_run=arguments.dry_run,
    )
    for path, nbytes in removed:
        print(
            printable(
                f"{'would remove' if arguments.dry_run else 'removed'} {path} ({size_text(nbytes)})"
            )
        )
    if not removed:
        print("nothing to remove")
