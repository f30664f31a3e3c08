"""The `hep-datasets` command. Nothing heavy is imported until a command runs."""

from hep_datasets.cli.running import main, run

__all__ = ["main", "run"]
