"""`python -m hep_datasets` is `hep-datasets`."""

from hep_datasets.cli import run

run()
