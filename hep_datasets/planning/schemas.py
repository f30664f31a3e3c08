"""The branches of all the input files, seen as one schema."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.readers.table import Description
from hep_datasets.recipe.files import InputFile
from hep_datasets.recipe.model import Recipe
from hep_datasets.schema.branches import TEXT, Branch, Schema, type_text


@dataclass(frozen=True)
class Variant:
    """A schema that one or more files of a sample share, under the recipe's names."""

    sample: int
    place: str
    """The first such file, for messages."""
    schema: Schema


def matcher(pattern: str) -> re.Pattern[str]:
    """`*` is any run of characters and `?` any one. Brackets are plain text, since names can have them."""
    first, *others = (".".join(map(re.escape, part.split("?"))) for part in pattern.split("*"))
    # Atomic groups keep a pattern with many stars from backtracking without end.
    middle = "".join(f"(?>.*?{part})" for part in others[:-1])
    return re.compile(first + middle + (f".*{others[-1]}" if others else ""), re.DOTALL)


def source_names(schema: Iterable[str], rename: Mapping[str, str]) -> dict[str, str]:
    """For each name in the recipe, the name in the file. A renamed branch hides one that had its new name."""
    names = list(schema)
    return {name: name for name in names if name not in rename} | {
        rename[old]: old for old in names if old in rename
    }


class Schemas:
    def __init__(
        self, recipe: Recipe, described: Sequence[tuple[InputFile, Description]], known: Schema
    ) -> None:
        """`known` types the branches of frozen specs, for those that no file has."""
        variants: dict[tuple[int, int], Variant] = {}
        unmatched = {
            (index, old) for index, sample in enumerate(recipe.samples) for old in sample.rename
        }
        for file, description in described:
            if (key := (file.sample, id(description.schema))) not in variants:
                names = source_names(description.schema, recipe.samples[file.sample].rename)
                place = f"{file.location}" + (
                    f" (tree {description.tree})" if description.tree else ""
                )
                variants[key] = Variant(
                    file.sample, place, {new: description.schema[old] for new, old in names.items()}
                )
                unmatched -= {(file.sample, old) for old in description.schema}
        self.variants = list(variants.values())
        self.known = known
        self.names = sorted({name for variant in self.variants for name in variant.schema})
        self._names = set(self.names)
        self._merged: Schema = {}
        for variant in self.variants:
            sample = recipe.samples[variant.sample]
            own = (
                recipe.document.get("samples", {})
                .get(sample.name, recipe.document)
                .get("rename", {})
            )
            if old := next((old for old in own if (variant.sample, old) in unmatched), None):
                raise Error(f"{sample.key}rename: {absent(old, variant)}")
        for old in () if known else recipe.document.get("rename", {}):
            if all((variant.sample, old) in unmatched for variant in self.variants):
                raise Error(f"rename: {absent(old, self.variants[0])}")

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def matching(self, pattern: str) -> list[str]:
        return list(filter(matcher(pattern).fullmatch, self.names))

    def lacking(self, name: str, sample: int | None = None) -> Variant | None:
        """The first file, of one sample or of any, that does not have the branch."""
        return next(
            (v for v in self.variants if name not in v.schema and sample in (None, v.sample)), None
        )

    def problem(self, name: str) -> str:
        return next(
            (
                v.schema[name].problem
                for v in self.variants
                if name in v.schema and v.schema[name].problem
            ),
            "",
        )

    def doubtful(self, name: str) -> bool:
        return any(
            variant.schema[name].doubtful for variant in self.variants if name in variant.schema
        )

    def branch(self, name: str) -> Branch:
        """The type that holds the branch's values from every file."""
        if name not in self._merged:
            self._merged[name] = self._merge(name)
        return self._merged[name]

    def _merge(self, name: str) -> Branch:
        places = {
            variant.schema[name]: variant.place
            for variant in reversed(self.variants)
            if name in variant.schema
        }
        if not places:
            if name in self.known:
                return self.known[name]
            raise absent(name, self.variants[0])
        kinds = [kind for kind in places if not kind.untyped] or list(places)
        for kind in kinds:
            if kind.problem:
                raise Error(f"branch {name!r} in {places[kind]} {kind.problem}")
            if kind.depth != kinds[0].depth or (kind.dtype == TEXT) != (kinds[0].dtype == TEXT):
                first, other = (f"{type_text(side)} in {places[side]}" for side in (kinds[0], kind))
                raise Error(f"branch {name!r} is {first}, but {other}")
        dtype = functools.reduce(_promoted, (kind.dtype for kind in kinds))
        inner = max(kind.inner for kind in kinds) if all(kind.inner for kind in kinds) else 0
        merged = Branch(dtype, kinds[0].depth, inner, untyped=kinds[0].untyped)
        return merged.like(self.known[name]) if name in self.known else merged

    def boolean_in(self, name: str) -> Variant | None:
        """A file in which the branch is boolean, if it has to be read as a number because of another."""
        if name in self.known or self.branch(name).dtype == "bool":
            return None
        return next(
            (
                v
                for v in self.variants
                if (b := v.schema.get(name)) and b.dtype == "bool" and not b.untyped
            ),
            None,
        )


def _promoted(first: str, second: str) -> str:
    """Where no type holds both, each value is checked as it is read."""
    if first == second:
        return first
    if "uint64" in (first, second) and np.dtype(first).kind != "f" != np.dtype(second).kind:
        return "uint64"
    return np.promote_types(first, second).name


def absent(name: str, variant: Variant, advice: str = "") -> Error:
    return Error(
        f"no branch {name!r} in {variant.place}.{advice or suggestion(name, variant.schema)}"
    )
