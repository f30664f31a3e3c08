"""From a recipe file or dict to a `Recipe`, with the checks that the schema cannot express."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hep_datasets.basics.errors import Error, located
from hep_datasets.recipe.document import checked, read_yaml
from hep_datasets.recipe.model import Recipe, Sample, Settings, Splits, Wanted, WantedGroup

RecipeLike = str | os.PathLike[str] | Mapping[str, Any]
_COPIED = ("specs", "non_finite", "on_bad_file", "redirector", "storage")
_FLOAT32_MAX = 3.4028234e38


def load_recipe(recipe: RecipeLike | None, **overrides: Any) -> Recipe:
    """`overrides` replace top-level keys, unless they are None. Their paths start at the working directory."""
    if isinstance(recipe, str | os.PathLike):
        path = Path(recipe).expanduser()
        source, folder, document = str(path), path.absolute().parent, read_yaml(path)
    else:
        path, source, folder, document = (
            None,
            "recipe",
            Path.cwd(),
            {} if recipe is None else recipe,
        )
    with located(source):
        given = checked({key: value for key, value in overrides.items() if value is not None})
        given |= {
            key: _from_here(given[key], folder)
            for key in ("files", "specs")
            if path and key in given
        }
        document = checked({**document, **given} if isinstance(document, Mapping) else document)
        return _recipe(document, source, str(folder), path.stem if path else None)


def _from_here(paths: Any, folder: Path) -> Any:
    """A relative path stays one, because only an absolute path may go to a redirector."""
    if isinstance(paths, dict):
        return {key: _from_here(item, folder) for key, item in paths.items()}
    if isinstance(paths, list):
        return [_from_here(item, folder) for item in paths]
    if "://" in paths or paths.startswith(("/", "~")):
        return paths
    return str(Path(os.path.relpath(Path.cwd(), folder.resolve()), paths))


def _items(node: Mapping[str, Any], key: str, prefix: str = "") -> list[tuple[str, Any]]:
    """A list, or one item standing for it, with the key path of each item."""
    value = node.get(key, [])
    if not isinstance(value, list):
        return [(prefix + key, value)]
    return [(f"{prefix}{key}[{index}]", item) for index, item in enumerate(value)]


class _Expressions:
    """Collects the recipe's expressions, with where each stands."""

    def __init__(self) -> None:
        self.keys: dict[str, str] = {}

    def all(self, node: Mapping[str, Any], key: str, prefix: str = "") -> tuple[str, ...]:
        items = [(path, str(value)) for path, value in _items(node, key, prefix)]
        for path, text in items:
            self.keys.setdefault(text, path)
        return tuple(text for _, text in items)

    def one(self, node: Mapping[str, Any], key: str, prefix: str = "") -> str | None:
        return next(iter(self.all(node, key, prefix)), None)


def _recipe(top: dict[str, Any], source: str, folder: str, stem: str | None) -> Recipe:
    expressions = _Expressions()
    define = {
        name: expressions.all(top["define"], name, "define.")[0] for name in top.get("define", {})
    }
    if "inputs" in top and "branches" in top:
        raise Error("branches: it has no effect beside inputs; list the branches in a group")
    samples = _samples(top, expressions)
    labels = expressions.all(top, "label")
    if labels and any(sample.label is not None for sample in samples):
        raise Error("label: give either this or a label on each sample, not both")
    settings = _settings(top, "")
    if not math.isfinite(luminosity := float(top.get("luminosity", 1))):
        raise Error("luminosity: expected a number above 0")

    def wanted(key: str) -> tuple[Wanted, ...]:
        return tuple(Wanted(path, text, settings) for path, text in _items(top, key))

    return Recipe(
        source=source,
        folder=folder,
        document=top,
        name=str(top["name"]) if "name" in top else stem,
        samples=samples,
        identifiers=tuple(text for _, text in _items(top, "identifiers"))
        if "identifiers" in top
        else None,
        branches=wanted("branches"),
        exclude=wanted("exclude"),
        define=define,
        select=expressions.all(top, "select"),
        groups=tuple(
            _group(name, node, settings, expressions)
            for name, node in top.get("inputs", {}).items()
        ),
        observers=wanted("observers"),
        label=labels if isinstance(top.get("label"), list) else next(iter(labels), None),
        classes=tuple(top["classes"]) if "classes" in top else None,
        generator_weight=expressions.one(top, "generator_weight"),
        luminosity=luminosity,
        balance=top.get("balance", False),
        splits=_splits(top, samples, expressions),
        settings=settings,
        keys=expressions.keys,
        seed=int(top.get("seed", 0)),
        **{key: top[key] for key in _COPIED if key in top},
    )


def _files(node: Any) -> tuple[tuple[str | None, str], ...]:
    by_split = node if isinstance(node, dict) else {None: node}
    return tuple(
        (split, path) for split, paths in by_split.items() for _, path in _items({"": paths}, "")
    )


def _samples(top: dict[str, Any], expressions: _Expressions) -> tuple[Sample, ...]:
    if "files" in top and "samples" in top:
        raise Error("files: give either files or samples, not both")
    files = top.get("files") or top.get("splits", {}).get("files")
    if not files and "samples" not in top:
        raise Error("files or samples is required")
    weight = expressions.one(top, "weight")
    samples = []
    for name, node in top.get("samples", {"events": {"files": files}}).items():
        key = f"samples.{name}." if "samples" in top else ""
        start, stop = entries = node.get("entries", top.get("entries", (None, None)))
        if stop is not None and stop <= (start or 0):
            raise Error(f"{key}entries: {entries} is an empty range")
        if "sum_weights" in node and "cross_section" not in node:
            raise Error(f"{key}sum_weights: it has no effect without cross_section")
        sample = Sample(
            name=name,
            key=key,
            files=_files(node["files"]),
            label=node.get("label"),
            tree=node.get("tree", top.get("tree")),
            weight=expressions.one(node, "weight", key) or weight,
            cross_section=node.get("cross_section"),
            sum_weights=node.get("sum_weights"),
            rename=top.get("rename", {}) | node.get("rename", {}),
            entries=(int(start or 0), stop and int(stop)) if start or stop else None,
        )
        if len(set(sample.rename.values())) < len(sample.rename):
            raise Error(f"{key}rename: two branches get the same name")
        samples.append(sample)
    kinds = {
        sample.key: isinstance(sample.label, str) if sample.label is not None else None
        for sample in samples
    }
    if odd := next((key for key, kind in kinds.items() if kind is not kinds[samples[0].key]), None):
        raise Error(
            f"{odd}label: every sample needs a class name, or every one a number, or none a label"
        )
    return tuple(samples)


def _splits(top: dict[str, Any], samples: tuple[Sample, ...], expressions: _Expressions) -> Splits:
    node = top.get("splits", {})
    of_files = tuple(dict.fromkeys(split for sample in samples for split, _ in sample.files))
    if "files" in node:
        listed_elsewhere = "files" in top or "samples" in top
        if len(node) > 1 or (listed_elsewhere and of_files != (None,)):
            raise Error("splits: splits by file cannot be mixed with others")
        assigned = tuple(
            (str(split), path) for split, path in _files(node["files"]) if listed_elsewhere
        )
        splits = Splits(tuple(node["files"]), files=assigned, by_file=True)
    elif of_files != (None,):
        if node or None in of_files:
            raise Error(
                "splits: once some files are listed by split, all must be, and splits must be left out"
            )
        splits = Splits(tuple(map(str, of_files)), by_file=True)
    elif not node:
        splits = Splits()
    elif all(isinstance(value, str) for value in node.values()):
        splits = Splits(
            tuple(node),
            expressions=tuple(expressions.all(node, name, "splits.")[0] for name in node),
        )
    elif any(isinstance(value, str) for value in node.values()):
        raise Error("splits: give all splits as fractions or all as expressions")
    elif math.isclose(sum(node.values()), 1, abs_tol=1e-6):
        splits = Splits(tuple(node), fractions=tuple(map(float, node.values())))
    else:
        raise Error(f"splits: the fractions add up to {sum(node.values()):.7g}, not to 1")
    for name in splits.names:
        if not re.fullmatch(r"[A-Za-z0-9]\w{0,63}", name, re.ASCII) or name.lower() == "all":
            raise Error(
                f"splits: {name!r} cannot name a split; use letters, digits and _, and not 'all'"
            )
    return splits


def _group(
    name: str, node: dict[str, Any], outer: Settings, expressions: _Expressions
) -> WantedGroup:
    prefix = f"inputs.{name}."
    if not re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII) or name.endswith("_mask"):
        raise Error(
            f"inputs: {name!r} cannot name a group; use letters, digits, _ and -, and do not end in _mask"
        )
    if ("vector" in node) == ("objects" in node):
        raise Error(f"inputs.{name}: give either vector or objects")
    if "vector" in node and (
        key := next((key for key in ("where", "sort_by") if key in node), None)
    ):
        raise Error(f"{prefix}{key}: only a group of objects can have it")
    of_group = _settings(node, prefix)
    features = []
    for path, item in _items(node, "vector" if "vector" in node else "objects", prefix):
        feature = item if isinstance(item, dict) else {"value": item}
        if ("value" in feature) == ("pattern" in feature):
            raise Error(f"{path}: give either value or pattern")
        text = str(feature.get("value", feature.get("pattern")))
        own = of_group | _settings(feature, f"{path}.")
        features.append(
            Wanted(path, text, outer | own | {"own": tuple(sorted(own))}, "pattern" in feature)
        )
    length = node.get("length")
    return WantedGroup(
        name=name,
        kind="vector" if "vector" in node else "objects",
        features=tuple(features),
        where=expressions.all(node, "where", prefix),
        sort_by=expressions.one(node, "sort_by", prefix),
        length=int(length) if isinstance(length, float) else length,
    )


def _settings(node: Mapping[str, Any], prefix: str) -> Settings:
    settings: Settings = {key: float(node[key]) for key in ("pad", "fill") if key in node}
    for key, value in settings.items():
        if abs(value) > _FLOAT32_MAX and math.isfinite(value):
            raise Error(f"{prefix}{key}: {value} does not fit in a float32")
    if isinstance(scale := node.get("scale"), dict):
        center, factor = float(scale.get("center", 0)), float(scale.get("factor", 1))
        if not factor or math.isnan(center + factor):
            raise Error(f"{prefix}scale: center and factor must be numbers, and factor cannot be 0")
        settings |= {"scale": "manual", "center": center, "factor": factor}
    elif scale:
        settings |= {"scale": scale, "center": 0.0, "factor": 1.0}
    if "clip" in node:
        clip = node["clip"]
        settings["clip"] = clip and tuple(
            map(float, clip if isinstance(clip, list) else (-clip, clip))
        )
        if clip and not settings["clip"][0] < settings["clip"][1]:
            raise Error(f"{prefix}clip: the lower limit must be below the upper one")
    if "missing" in node:
        settings["missing"] = tuple(float(value) for _, value in _items(node, "missing"))
    return settings
