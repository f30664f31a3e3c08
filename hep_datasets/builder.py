"""`hep_events`, the TFDS builder."""

import dataclasses
import functools
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tensorflow_datasets as tfds

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.basics.names import DATASET, VERSION
from tfds_adapters.bridge import patch

# This module loads with TFDS in every program that imports the package, so the rest waits until a builder is made.
if TYPE_CHECKING:
    from hep_datasets.building.request import Inputs, Request
    from hep_datasets.datasets.making import Contents
    from hep_datasets.specs import Specs

_DEMO = "demo"
_DESCRIPTION = "Particle-physics events, scaled, padded and masked by hep-datasets. In a mask, True means real."


@dataclasses.dataclass(eq=False)
class HepEventsConfig(tfds.core.BuilderConfig):  # type: ignore[misc]
    """What `tfds build hep_events --config '{...}'` takes: a name and the builder's own arguments."""

    name: str = ""
    recipe: Any = None
    files: Any = None
    tree: str | None = None
    specs: str | None = None
    file_format: str | None = None
    naming: str | None = None
    shard_size: int | str | None = None
    max_events: int | None = None
    workers: int | None = None
    scheduler: Any = None
    preproc: Any = None


_ARGUMENTS = [name for name in HepEventsConfig.__annotations__ if name != "name"]


class _Info(tfds.core.DatasetInfo):  # type: ignore[misc]
    def initialize_from_bucket(self) -> None:
        """TFDS would ask Google's servers about this dataset."""


class HepEvents(tfds.core.dataset_builder.FileReaderBuilder):  # type: ignore[misc]
    """Events from a `recipe` or from `files`. With neither, a stored build by name, or a toy simulation.

    `docs/python.md` describes the arguments, which are the fields of `HepEventsConfig`.
    """

    VERSION = tfds.core.Version(VERSION)
    BUILDER_CONFIGS = (
        HepEventsConfig(name=_DEMO, description="A toy simulation of two classes of events."),
    )

    def __init__(
        self, *, data_dir: Any = None, config: Any = None, version: Any = None, **arguments: Any
    ) -> None:
        from hep_datasets.datasets import catalog

        if unknown := next((name for name in arguments if name not in _ARGUMENTS), None):
            raise Error(
                f"hep_events takes no argument {unknown!r}.{suggestion(unknown, _ARGUMENTS)}"
            )
        given = {
            name: value for name in _ARGUMENTS if (value := getattr(config, name, None)) is not None
        }
        self._config = HepEventsConfig(
            **given | {k: v for k, v in arguments.items() if v is not None}
        )
        self._root = catalog.data_directory(data_dir)
        self._request: Request | None = None
        name = getattr(config, "name", config)
        if (
            self._config.recipe is None
            and self._config.files is None
            and (found := self._look_up(name))
        ):
            self._settle(found, version)
        else:
            self._ask_for(self._inputs(name), version)

    def _look_up(self, name: str | None) -> str | None:
        """The config of the stored build that `name` means, or None for the demo."""
        from hep_datasets.datasets import catalog

        wanted = self._config.file_format
        # `tfds.data_source` passes this very object when the user has named no format.
        injected = wanted is tfds.core.FileFormat.ARRAY_RECORD
        file_format = getattr(wanted, "value", wanted)
        build = catalog.newest(self._root, name, file_format, preferred=injected) if name else None
        if not name or (name == _DEMO and not (build and "toy://" not in str(build.record.recipe))):
            return None
        if not build:
            raise catalog.not_found(self._root, name, None if injected else file_format)
        if stray := [
            key
            for key in _ARGUMENTS
            if getattr(self._config, key) and key not in ("file_format", "workers")
        ]:
            raise Error(
                f"{', '.join(stray)} cannot change the stored build {name!r}; give its recipe to build anew"
            )
        print(
            f"hep_events/{name}: using {build.directory}, built {build.record.created[:19]} UTC",
            file=sys.stderr,
        )
        self._config.file_format = build.file_format
        return build.directory.parent.name

    def _inputs(self, name: str | None) -> "Inputs":
        from hep_datasets.building.request import Inputs, demo_recipe
        from hep_datasets.recipe.loading import load_recipe

        config = self._config
        recipe = demo_recipe() if config.recipe is None and config.files is None else config.recipe
        # `tfds build` passes the demo's name whenever it is given none.
        overrides = {
            "name": name if name and name != _DEMO else None,
            "files": config.files,
            "tree": config.tree,
        }
        return Inputs.of(
            load_recipe(recipe, specs=config.specs, **overrides),
            self._root,
            config.max_events,
            config.preproc,
        )

    def _ask_for(self, inputs: "Inputs", version: Any = None, **limits: int | None) -> None:
        from hep_datasets.building.request import Request, Storage, counted

        config = self._config
        counted("workers", config.workers)
        self._request = Request(
            inputs, Storage.of(config.file_format, config.naming, config.shard_size, **limits)
        )
        config.file_format = self._request.storage.file_format
        self._settle(self._request.config_name, version)

    def _settle(self, config_name: str, version: Any = None) -> None:
        """Points this builder at one folder, and reads the metadata there if it has been built."""
        from hep_datasets.datasets.record import FILE_NAME, Record

        self.__dict__.pop("info", None)
        self.__dict__.pop("_example_specs", None)
        directory = self._root / self.name / config_name / str(self.VERSION)
        self._record = Record.load(directory) if (directory / FILE_NAME).exists() else None
        config = HepEventsConfig(name=config_name)
        super().__init__(
            data_dir=self._root,
            config=config,
            version=version,
            file_format=self._config.file_format,
        )

    def __getstate__(self) -> dict[str, Any]:
        config = dataclasses.replace(
            self._config, name=self.builder_config.name, scheduler=None, preproc=None
        )
        return {"_config": config, "_root": self._root, "_request": self._request}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._settle(self._config.name)

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        return builder_config

    @functools.cached_property
    def info(self) -> Any:
        """Before the build it has no features and no splits, since both depend on the events."""
        return self._info()

    def _info(self) -> Any:
        return _Info(builder=self)

    def is_prepared(self) -> bool:
        return bool((self.data_path / "dataset_info.json").exists())

    @property
    def specs(self) -> "Specs":
        from hep_datasets.specs import Specs

        self._check_built()
        return Specs.load(self.data_dir)

    def download_and_prepare(
        self,
        *,
        download_dir: Any = None,
        download_config: Any = None,
        file_format: Any = None,
        permissions: Any = None,
    ) -> None:
        """Builds the dataset unless this very build exists. Arguments that change what is stored move `data_dir`."""
        config = download_config or tfds.download.DownloadConfig()
        replace = config.download_mode.overwrite_dataset
        limits = {
            "num_shards": config.num_shards,
            "max_examples_per_split": config.max_examples_per_split,
        }
        file_format = getattr(file_format, "value", file_format) or self._config.file_format
        if not self._request:
            if replace or any(limits.values()) or file_format != self._config.file_format:
                raise Error(f"{self.data_dir} was found by name; give its recipe to build it anew")
            return
        if config.max_examples_per_split == 0:
            return  # TFDS's way of asking only whether the builder can be made
        self._config.file_format = file_format
        if config.max_shard_size != type(config).max_shard_size:
            self._config.shard_size = config.max_shard_size
        self._ask_for(self._request.inputs, **limits)
        if replace or not self.is_prepared():
            self._download_and_prepare(None, config)
            self._settle(self.builder_config.name)
        else:
            from hep_datasets.datasets import catalog

            catalog.reused(Path(self.data_dir))

    def _download_and_prepare(self, dl_manager: None, download_config: Any) -> None:
        from hep_datasets.building.clusters import BeamRunner, DaskRunner
        from hep_datasets.building.runners import LocalRunner, Runner
        from hep_datasets.datasets.making import build

        assert self._request
        runner: Runner = LocalRunner(self._config.workers)
        if self._config.scheduler:
            runner = DaskRunner(self._config.scheduler)
        elif download_config.beam_runner or download_config.beam_options:
            runner = BeamRunner(download_config.beam_runner, download_config.beam_options)
        runner.show_progress = patch.shows_progress()
        replace = download_config.download_mode.overwrite_dataset
        build(self._request, self._root, runner, describe, replace=replace)

    def as_dataset(self, split: Any = None, **options: Any) -> Any:
        """As in TFDS. `tfds.load(file_format=...)` names its format only now, so that build may be made now."""
        wanted = getattr(options.get("read_config"), "file_format", None)
        if wanted and wanted != self.info.file_format:
            if self._request:
                self.download_and_prepare(file_format=wanted)
            else:
                self._config.file_format = wanted.value
                self._settle(str(self._look_up(self.builder_config.name.rpartition("-")[0])))
        self._check_built(split)
        return super().as_dataset(split, **options)

    def as_data_source(self, split: Any = None, **options: Any) -> Any:
        """As in TFDS. The source also has `read_batch(indices)`."""
        self._check_built(split)
        return super().as_data_source(split, **options)

    def _check_built(self, split: Any = None) -> None:
        if not self._record and self.is_prepared():
            self._settle(self.builder_config.name)
        if not self._record:
            raise Error(
                f"{os.fspath(self.data_dir)}: not built yet; call download_and_prepare() first"
            )
        asked = list(split.values()) if isinstance(split, dict) else split
        for name, reason in self._record.empty_splits.items():
            if re.search(rf"\b{name}\b", str(asked)):
                raise Error(
                    f"{self.data_dir}: the split {name} is empty and was left out: {reason}"
                )


def describe(request: "Request", contents: "Contents", directory: Path) -> None:
    """Writes TFDS's own metadata for a build."""
    from tfds_adapters.bridge.features import features_of
    from tfds_adapters.formats.naming import template

    storage, names = request.storage, {column.name for column in contents.layout}
    weights = [name for name in ("train_weight", "weight") if name in names]
    info = tfds.core.DatasetInfo(
        builder=tfds.core.DatasetIdentity(
            DATASET, HepEvents.VERSION, str(directory), __name__, request.config_name
        ),
        description="\n".join([_DESCRIPTION, "", *contents.outline]),
        features=features_of(contents.layout, contents.class_names),
        supervised_keys=("inputs", "label", *weights[:1]) if "label" in names else None,
    )
    info.set_file_format(storage.file_format)
    files = tfds.core.ShardedFileTemplate(
        directory, template(storage.naming), DATASET, None, storage.file_format
    )
    splits = []
    for split in dict.fromkeys(shard.split for shard in contents.shards):
        own = [shard for shard in contents.shards if shard.split == split]
        splits.append(
            tfds.core.SplitInfo(split, [s.events for s in own], sum(s.nbytes for s in own), files)
        )
    info.set_splits(tfds.core.SplitDict(splits))
    info.write_to_directory(directory)


def _without_credentials(text: str) -> str:
    if "://" not in text:
        return text
    from hep_datasets.storage.location import redacted

    return redacted(text)


patch.filter_error_prefixes(_without_credentials)
