"""Everything that decides what a build stores, and the fingerprint of it."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any

from hep_datasets.basics import documents
from hep_datasets.basics.errors import Error, located
from hep_datasets.planning.frozen import inheriting
from hep_datasets.planning.syntax import check_syntax
from hep_datasets.readers.preproc import Preprocessor
from hep_datasets.readers.table import Options
from hep_datasets.recipe.files import InputFile, input_files
from hep_datasets.recipe.model import Recipe
from hep_datasets.schema.specs import SpecsData
from hep_datasets.schema.specs_file import read_specs
from tfds_adapters.formats import shard_class
from tfds_adapters.formats.naming import template

ALGORITHM = 1
"""Goes up whenever the same request would be stored differently."""
DEFAULT_SHARD_SIZE = 256_000_000
FINGERPRINT_DIGITS = 12


@dataclass(frozen=True)
class Inputs:
    """A recipe, with its files found and its specs read."""

    recipe: Recipe
    files: tuple[InputFile, ...]
    frozen: SpecsData | None
    max_events: int | None = None
    preproc: Preprocessor | None = None

    @classmethod
    def of(
        cls, recipe: Recipe, data_dir: Path, max_events: int | None = None, preproc: Any = None
    ) -> "Inputs":
        check_syntax(recipe)
        with located(f"{recipe.source}: specs"):
            frozen = (
                read_specs(Path(recipe.folder, Path(recipe.specs).expanduser()))
                if recipe.specs
                else None
            )
        recipe = inheriting(recipe, frozen) if frozen else recipe
        function = None if preproc is None else Preprocessor.of(preproc)
        return cls(
            recipe,
            input_files(recipe, data_dir),
            frozen,
            counted("max_events", max_events),
            function,
        )

    def options(self, file: InputFile) -> Options:
        csv: dict[str, Any] = {
            key: tuple(value) if key == "columns" else value
            for key, value in self.recipe.document.get("csv", {}).items()
        }
        return Options(self.recipe.samples[file.sample].tree, preproc=self.preproc, **csv)

    def refuse_as_output(self, path: str | Path) -> None:
        if Path(path).exists() and any(
            not f.location.is_remote and Path(path).samefile(f.location.path) for f in self.files
        ):
            raise Error(f"{path}: it is one of the inputs; name another file to write to")

    @property
    def name(self) -> str:
        """Legal in a TFDS name and in a path."""
        wanted = self.recipe.name or Path(self.files[0].location.name.removesuffix(".gz")).stem
        return legal_name(wanted)


def legal_name(name: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", name, flags=re.ASCII).strip("._-")[:100] or "events"


@dataclass(frozen=True)
class Storage:
    file_format: str
    naming: str
    shard_size: int = DEFAULT_SHARD_SIZE
    num_shards: int | None = None
    max_examples_per_split: int | None = None

    @classmethod
    def of(
        cls,
        file_format: Any,
        naming: str | None,
        shard_size: int | str | None,
        **limits: int | None,
    ) -> "Storage":
        kind = shard_class(getattr(file_format, "value", file_format) or "tfrecord")
        template(style := naming or kind.naming)
        size = DEFAULT_SHARD_SIZE if shard_size is None else parse_size(shard_size)
        return cls(
            kind.name, style, size, **{name: counted(name, value) for name, value in limits.items()}
        )


@dataclass(frozen=True)
class Request:
    inputs: Inputs
    storage: Storage

    @cached_property
    def config_name(self) -> str:
        inputs = self.inputs
        facts = [
            ALGORITHM,
            _without_paths(inputs.recipe.document),
            [
                (
                    file.location.path,
                    file.location.size,
                    file.location.stamp,
                    file.sample,
                    file.split,
                )
                for file in inputs.files
            ],
            inputs.recipe.splits.names,
            inputs.frozen and documents.to_json(inputs.frozen),
            inputs.max_events,
            inputs.preproc and inputs.preproc.digest,
            vars(self.storage),
        ]
        return f"{inputs.name}-{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:FINGERPRINT_DIGITS]}"

    @property
    def partial(self) -> bool:
        return bool(self.inputs.max_events or self.storage.max_examples_per_split)


def _without_paths(document: dict[str, Any]) -> list[tuple[str, Any]]:
    """How the files were spelled does not matter, and neither does the order of the top-level keys."""
    kept = {
        key: value
        for key, value in document.items()
        if key not in ("name", "files", "specs", "redirector")
    }
    if "samples" in kept:
        kept["samples"] = {
            name: sorted((sample | {"files": 0}).items())
            for name, sample in kept["samples"].items()
        }
    if "files" in kept.get("splits", {}):
        del kept["splits"]
    return sorted(kept.items())


def counted(name: str, value: Any) -> int | None:
    if value is not None and (
        isinstance(value, bool) or not hasattr(value, "__index__") or value < 1
    ):
        raise Error(f"{name} must be a whole number above 0, not {value!r}")
    return value and int(value)


def parse_size(size: int | str) -> int:
    found = re.fullmatch(r"\s*(\d{1,18}\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", str(size).lower())
    nbytes = found and int(
        float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    )
    if not nbytes:
        raise Error(
            f"a shard size is a number of bytes, or such as 256MB or 1GiB, and not {size!r}"
        )
    return nbytes


def demo_recipe() -> Path:
    return Path(str(resources.files("hep_datasets").joinpath("demo.yaml")))
