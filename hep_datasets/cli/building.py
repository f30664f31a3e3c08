"""The commands that read events."""

import contextlib
import importlib
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hep_datasets.basics import documents
from hep_datasets.basics.errors import Error
from hep_datasets.basics.messages import warn
from hep_datasets.building.clusters import DaskRunner
from hep_datasets.building.first_pass import first_pass
from hep_datasets.building.request import Inputs, Request, Storage, demo_recipe
from hep_datasets.building.runners import LocalRunner, Runner
from hep_datasets.datasets import making
from hep_datasets.datasets.catalog import data_directory
from hep_datasets.recipe.loading import load_recipe
from hep_datasets.schema.specs_file import write_specs

_RECIPES = (".yaml", ".yml")


def _recipe_and_files(arguments: Namespace) -> tuple[Any, list[str] | None]:
    """Files after a recipe take the place of its own."""
    recipes = [path for path in arguments.inputs if path.lower().endswith(_RECIPES)]
    files = [path for path in arguments.inputs if path not in recipes]
    if len(recipes) > 1:
        raise Error(f"give one recipe at a time, not {', '.join(recipes)}")
    return recipes[0] if recipes else None if files else demo_recipe(), files or None


def _inputs(arguments: Namespace, specs_file: str | None = None) -> Inputs:
    recipe, files = _recipe_and_files(arguments)
    loaded = load_recipe(recipe, files=files, tree=arguments.tree, specs=specs_file)
    return Inputs.of(
        loaded, data_directory(arguments.data_dir), arguments.max_events, arguments.preproc
    )


def _runner(arguments: Namespace, inputs: Inputs, meanwhile: Callable[[], object] = bool) -> Runner:
    if arguments.scheduler:
        return DaskRunner(arguments.scheduler)
    # The clients of remote stores have threads, which a fork does not copy.
    fork = not any(file.location.is_remote for file in inputs.files)
    return LocalRunner(arguments.workers, fork=fork, meanwhile=meanwhile)


def build(arguments: Namespace) -> None:
    """What `HepEvents.download_and_prepare` does, except that TFDS loads while the workers are busy."""

    def builder() -> Any:
        return importlib.import_module("hep_datasets.builder")

    storage = Storage.of(arguments.format, arguments.naming, arguments.shard_size)
    request = Request(_inputs(arguments, arguments.specs), storage)
    if arguments.dry_run:
        from hep_datasets.inspection.estimate import estimate

        print(estimate(request))
        return
    runner = _runner(arguments, request.inputs, builder)
    print(
        making.build(
            request,
            data_directory(arguments.data_dir),
            runner,
            lambda *given: builder().describe(*given),
        )
    )


def specs(arguments: Namespace) -> None:
    inputs = _inputs(arguments)
    if arguments.out:
        if arguments.out.lower().endswith(_RECIPES):
            raise Error(f"{arguments.out}: specs are JSON, and would replace a recipe of that name")
        inputs.refuse_as_output(arguments.out)
    runner = _runner(arguments, inputs)
    # A scheduler's workers have to see the scratch folder, and the data directory is one that they do.
    shared = data_directory(arguments.data_dir) if arguments.scheduler else None
    if shared:
        shared.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=shared) as work, contextlib.closing(runner):
        outcome, _ = first_pass(inputs, Path(work), runner, keep_events=False)
    for message in outcome.warnings():
        warn(message)
    if arguments.out:
        write_specs(outcome.specs, arguments.out)
    else:
        print(documents.to_json(outcome.specs), end="")
