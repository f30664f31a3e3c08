"""A recipe with its shorthands spelled out. Nothing here has looked at an input yet."""

from dataclasses import dataclass, field
from typing import Any, Literal

Settings = dict[str, Any]
"""Those of `scale`, `center`, `factor`, `clip`, `pad`, `fill` and `missing` that the recipe states.

`own` names those among them that do not come from its top level.
"""


@dataclass(frozen=True)
class Wanted:
    """One item of a list of features: a branch, an expression or a pattern."""

    key: str
    text: str
    settings: Settings = field(default_factory=dict)
    is_pattern: bool = False


@dataclass(frozen=True)
class WantedGroup:
    name: str
    kind: Literal["vector", "objects"]
    features: tuple[Wanted, ...]
    where: tuple[str, ...] = ()
    sort_by: str | None = None
    length: int | str | None = None


@dataclass(frozen=True)
class Sample:
    name: str
    key: str
    """The start of the key path of its keys: `samples.ttbar.`, or nothing."""
    files: tuple[tuple[str | None, str], ...]
    """Each path or glob, with its split if the splits go by file."""
    label: str | int | float | None
    tree: str | None
    weight: str | None
    cross_section: float | None
    sum_weights: float | None
    rename: dict[str, str]
    entries: tuple[int, int | None] | None


@dataclass(frozen=True)
class Splits:
    names: tuple[str, ...] = ("train",)
    fractions: tuple[float, ...] = ()
    expressions: tuple[str, ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """From `splits.files`, where that assigns files that are listed elsewhere."""
    by_file: bool = False


@dataclass(frozen=True)
class Recipe:
    source: str
    """What errors call it."""
    folder: str
    document: dict[str, Any]
    name: str | None
    samples: tuple[Sample, ...]
    identifiers: tuple[str, ...] | None
    branches: tuple[Wanted, ...]
    exclude: tuple[Wanted, ...]
    define: dict[str, str]
    select: tuple[str, ...]
    groups: tuple[WantedGroup, ...]
    observers: tuple[Wanted, ...]
    label: str | tuple[str, ...] | None
    classes: tuple[str | int, ...] | None
    generator_weight: str | None
    luminosity: float
    balance: bool
    splits: Splits
    settings: Settings
    keys: dict[str, str]
    """The key path of each expression."""
    seed: int = 0
    specs: str | None = None
    non_finite: str = "mask"
    on_bad_file: str = "error"
    redirector: str | None = None
    storage: str = "padded"
