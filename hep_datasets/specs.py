"""`hep_datasets.Specs`: the stored specs, with the methods that apply them."""

import os
from typing import Any

from hep_datasets.basics.arrays import Array
from hep_datasets.schema.specs import SpecsData
from hep_datasets.schema.specs_file import read_specs, write_specs


class Specs(SpecsData):
    """The inputs of a dataset: their definitions, shapes and scaling."""

    @classmethod
    def of(cls, data: SpecsData) -> "Specs":
        return cls(**vars(data))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Specs":
        return cls.of(read_specs(path))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_specs(self, path)

    def transform(self, events: Any) -> dict[str, Array]:
        """The `inputs` that a build would store, with a row for every event given. See `passes` for the cuts.

        `events` is an Awkward array of records, or a mapping from branch names to arrays.
        """
        from hep_datasets.transform import inference

        return inference.transform(self, events)

    def passes(self, events: Any) -> Array:
        """Which events a build would keep."""
        from hep_datasets.transform import inference

        return inference.passes(self, events)
