"""The commands that read events."""

import contextlib
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from hep_datasets.building.first_pass import first_pass
from hep_datasets.building.request import Inputs, demo_recipe
from hep_datasets.building.runners import LocalRunner
from hep_datasets.catalog import data_directory
from hep_datasets.messages import warn
from hep_datasets.recipe.loading import load_recipe
from tfds_adapters import manifest
from tfds_adapters.errors import Error


def _recipe_and_files(arguments: Namespace) -> tuple[Any, list[str] | None]:
    """Files after a recipe take the place of its own."""
    recipes = [path for path in arguments.inputs if path.lower().endswith((".yaml", ".yml"))]
    files = [path for path in arguments.inputs if path not in recipes]
    if len(recipes) > 1:
        raise Error(f"give one recipe at a time, not {', '.join(recipes)}")
    return recipes[0] if recipes else None if files else demo_recipe(), files or None


def build(arguments: Namespace) -> None:
    from hep_datasets.builder import HepEvents

    recipe, files = _recipe_and_files(arguments)
    options = ("data_dir", "tree", "specs", "naming", "shard_size", "max_events", "workers")
    given = {name: getattr(arguments, name) for name in options}
    builder = HepEvents(recipe=recipe, files=files, file_format=arguments.format, **given)
    builder.download_and_prepare()
    print(builder.data_dir)


def specs(arguments: Namespace) -> None:
    recipe, files = _recipe_and_files(arguments)
    loaded = load_recipe(recipe, files=files, tree=arguments.tree)
    inputs = Inputs.of(loaded, data_directory(arguments.data_dir), arguments.max_events)
    with tempfile.TemporaryDirectory() as work, contextlib.closing(LocalRunner(arguments.workers)) as runner:
        outcome, _ = first_pass(inputs, Path(work), runner, keep_events=False)
    for message in outcome.warnings():
        warn(message)
    if arguments.out:
        outcome.specs.save(arguments.out)
    else:
        print(manifest.to_json(outcome.specs), end="")
