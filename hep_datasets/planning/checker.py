"""Checks expressions against the schemas, and remembers what they read and what there is to report."""

import collections
import contextlib
from collections.abc import Mapping
from dataclasses import replace

from hep_datasets.basics.errors import Error, located, suggestion
from hep_datasets.basics.messages import listing
from hep_datasets.columns.jagged import Chunk
from hep_datasets.expressions.scope import CONSTANTS, Scope
from hep_datasets.expressions.syntax import dependencies, names_in
from hep_datasets.planning.schemas import Schemas, absent
from hep_datasets.readers.table import empty_column
from hep_datasets.schema.branches import Schema


class Checker:
    def __init__(
        self, schemas: Schemas, define: Mapping[str, str], keys: Mapping[str, str]
    ) -> None:
        self.schemas, self.define, self.keys = schemas, dict(define), dict(keys)
        self.branches: Schema = {}
        self._chunk: Chunk = {}
        self._scope = Scope(self._chunk, 0, self.define, self.keys)
        self._notes: dict[str, dict[str, None]] = collections.defaultdict(dict)

    def note(self, message: str, name: str) -> None:
        """Names with the same message are reported together."""
        self._notes[message][name] = None

    def notes(self) -> tuple[str, ...]:
        return tuple(f"{message}: {listing(names)}" for message, names in self._notes.items())

    def scope(self, text: str, *, sample: int | None = None, may_lack: bool = False) -> Scope:
        """A scope of no events in which `text` can be evaluated, given that the files have what it reads."""
        names = dependencies([text], self.define)
        for name in names:
            if name in self.define or (name in CONSTANTS and name not in self.schemas):
                continue
            user = next(
                t
                for t in (text, *(self.define.get(other) for other in names))
                if t and name in names_in(t)
            )
            with located(self.keys.get(user, user)):
                self._require(name, user, sample, may_lack)
        for name in (name for name in names if name in self.branches and name not in self.define):
            if (variant := self.schemas.boolean_in(name)) and self._meaning_depends_on_type(
                text, name
            ):
                raise self.fail(
                    text,
                    f"{name} is boolean in {variant.place} and a number in other files, and an index or count() "
                    f"treats the two differently; write {name} != 0",
                )
        return self._scope

    def _meaning_depends_on_type(self, text: str, name: str) -> bool:
        as_boolean = self._chunk | {name: empty_column(replace(self.branches[name], dtype="bool"))}
        with contextlib.suppress(Error):  # such as for flags & 2, which can only mean the number
            return Scope(as_boolean, 0, self.define, self.keys).conditions(
                text
            ) != self._scope.conditions(text)
        return False

    def _require(self, name: str, text: str, sample: int | None, may_lack: bool) -> None:
        schemas = self.schemas
        if name not in schemas and name not in schemas.known:
            advice = suggestion(name, [*schemas.names, *self.define])
            if "*" in text and " " not in text and schemas.matching(text):
                advice = f" If {text!r} is a pattern, write {{pattern: {text!r}}}."
            elif name.partition(".")[0] in schemas:
                advice = " Attribute access is not allowed."
            raise absent(name, schemas.variants[0], advice)
        self.branches[name] = branch = schemas.branch(name)
        self._chunk[name] = empty_column(branch)
        if variant := schemas.lacking(name, sample):
            if branch.dtype == "bool":
                self.note(
                    f"boolean branches are taken as False in files that lack them, such as {variant.place}",
                    name,
                )
            elif may_lack:
                self.note(
                    f"fill is used in files that lack these branches, such as {variant.place}", name
                )
            else:
                raise absent(
                    name,
                    variant,
                    " Use rename, exclude it, or give the features that read it a fill value.",
                )

    def available(self, text: str) -> bool:
        """Whether each branch that `text` reads is in at least one file."""
        names = dependencies([text], self.define)
        return all(
            name in self.schemas or name in self.define or name in CONSTANTS for name in names
        )

    def fail(self, text: str, message: str) -> Error:
        return Error(f"{self.keys.get(text, text)}: {message}")
