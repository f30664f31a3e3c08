"""The commands that work on stored datasets."""

from argparse import Namespace
from pathlib import Path

import tfds_adapters
from hep_datasets.catalog import dataset_directory


def convert(arguments: Namespace) -> None:
    source = dataset_directory(arguments.dataset, arguments.data_dir)
    print(tfds_adapters.convert(source, arguments.format, arguments.out, arguments.naming))


def export(arguments: Namespace) -> None:
    from hep_datasets.exports import cmssw
    from hep_datasets.specs import Specs

    given = Path(arguments.dataset).expanduser()
    specs = Specs.load(given if given.is_file() else dataset_directory(arguments.dataset, arguments.data_dir))
    out = Path(arguments.out or ".")
    path = out if out.suffix == ".json" else out / "preprocess.json"
    for written in cmssw.export(specs, path):
        print(written)
