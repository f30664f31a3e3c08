"""Checks expressions against the inputs' branches, by evaluating them on no events."""

import ast
import enum
from collections.abc import Iterable, Mapping
from dataclasses import replace

from hep_datasets.basics.errors import Error, located, suggestion
from hep_datasets.basics.messages import listing
from hep_datasets.columns.jagged import Chunk, Jagged
from hep_datasets.expressions.scope import CONSTANTS, Scope
from hep_datasets.expressions.syntax import branches_in, dependencies, names_in
from hep_datasets.planning.input_branches import InputBranches
from hep_datasets.readers.table import empty_column
from hep_datasets.schema.branches import Schema


class IfAbsent(enum.Enum):
    """What becomes of an expression in a file that lacks one of its branches."""

    REFUSE = enum.auto()
    ASK_FOR_FILL = enum.auto()
    """It is refused too, but it is a feature, which could have a fill."""
    FILL = enum.auto()
    MASK = enum.auto()


class Checker:
    """Remembers which branches the checked expressions read, and what there is to warn of."""

    def __init__(
        self, inputs: InputBranches, define: Mapping[str, str], key_paths: Mapping[str, str]
    ) -> None:
        self.inputs = inputs
        self.define = dict(define)
        self.key_paths = dict(key_paths)
        """Where in the recipe each expression stands."""
        self.branches: Schema = {}
        """Those that the expressions checked so far read."""
        self._no_events: Chunk = {}
        self._scope = Scope(self._no_events, 0, self.define, self.key_paths)
        self._names_by_note: dict[str, dict[str, None]] = {}

    def note(self, message: str, name: str) -> None:
        """Adds a warning. Names with the same message are reported together."""
        self._names_by_note.setdefault(message, {})[name] = None

    def notes(self) -> tuple[str, ...]:
        return tuple(f"{note}: {listing(names)}" for note, names in self._names_by_note.items())

    def fail(self, text: str, message: str) -> Error:
        """An error that starts with the expression's place in the recipe."""
        return Error(f"{self.key_paths.get(text, text)}: {message}")

    def available(self, texts: Iterable[str]) -> bool:
        """Whether each branch that the expressions read is in at least one file."""
        names = branches_in(texts, self.define)
        return all(name in self.inputs or name in CONSTANTS for name in names)

    def branches_lacking_somewhere(self, text: str) -> list[str]:
        """Of the branches that a checked expression reads, those that some file lacks."""
        names = branches_in([text], self.define)
        return [name for name in names if name in self.branches and self.inputs.lacking(name)]

    def value(self, text: str, if_absent: IfAbsent = IfAbsent.REFUSE) -> Jagged:
        """The expression's column for no events, which shows its type and its depth."""
        return self.scope(text, if_absent=if_absent).value(text)

    def check_condition(self, text: str) -> None:
        """Refuses what is not one condition per event. Like every check, it notes the branches."""
        self.scope(text).passes(text)

    def dtype_of(self, text: str) -> str:
        """The type of an expression that has been checked."""
        return self._scope.value(text).values.dtype.name

    def part_of(self, text: str, part: ast.expr) -> Jagged:
        """The column of a node in the tree of an expression that has been checked."""
        return self._scope.part_of(text, part)

    def scope(
        self, text: str, *, sample: int | None = None, if_absent: IfAbsent = IfAbsent.REFUSE
    ) -> Scope:
        """A scope of no events for `text`, given that the files have what it reads.

        Args:
            text: The expression.
            sample: The only sample whose files need the branches, if not all do.
            if_absent: What to make of files that lack one.
        """
        names = dependencies([text], self.define)
        branches = [name for name in names if self._is_branch(name)]
        for name in branches:
            mentioned_in = self._first_mention(name, text, names)
            with located(self.key_paths.get(mentioned_in, mentioned_in)):
                self._add_branch(name, mentioned_in)
                self._check_presence(name, sample, if_absent)
        for name in branches:
            self._check_one_meaning(name, text)
        return self._scope

    def _is_branch(self, name: str) -> bool:
        if name in self.define:
            return False
        return name in self.inputs or name not in CONSTANTS

    def _first_mention(self, branch: str, text: str, names: list[str]) -> str:
        """`text` if it mentions the branch itself, and else the definition that does."""
        if branch in names_in(text):
            return text
        for name in names:
            if name in self.define and branch in names_in(self.define[name]):
                return self.define[name]
        return text

    def _add_branch(self, name: str, mentioned_in: str) -> None:
        if name not in self.inputs and name not in self.inputs.in_specs:
            raise self.inputs.first.no_such_branch(name, self._advice(name, mentioned_in))
        self.branches[name] = self.inputs.branch(name)
        self._no_events[name] = empty_column(self.branches[name])

    def _advice(self, unknown: str, text: str) -> str:
        if "*" in text and " " not in text and self.inputs.matching(text):
            return f" If {text!r} is a pattern, write {{pattern: {text!r}}}."
        if unknown.partition(".")[0] in self.inputs:
            return " Attribute access is not allowed."
        return suggestion(unknown, [*self.inputs.names, *self.define])

    def _check_presence(self, name: str, sample: int | None, if_absent: IfAbsent) -> None:
        files = self.inputs.lacking(name, sample)
        if not files:
            return
        if if_absent is IfAbsent.MASK:
            note = "targets are masked in files that lack these branches"
        elif self.branches[name].dtype == "bool":
            note = "boolean branches are taken as False in files that lack them"
        elif if_absent is IfAbsent.FILL:
            note = "fill is used in files that lack these branches"
        elif if_absent is IfAbsent.ASK_FOR_FILL:
            advice = " Use rename, exclude it, or give the features that read it a fill value."
            raise files.no_such_branch(name, advice)
        else:
            raise files.no_such_branch(name, _advice_without_fill(sample))
        self.note(f"{note}, such as {files.place}", name)

    def _check_one_meaning(self, name: str, text: str) -> None:
        """Refuses to index by, or count, a branch that is boolean in only some of the files."""
        files = self.inputs.boolean_in(name)
        if not files:
            return
        as_boolean = empty_column(replace(self.branches[name], dtype="bool"))
        scope = Scope(self._no_events | {name: as_boolean}, 0, self.define, self.key_paths)
        try:
            differs = scope.conditions(text) != self._scope.conditions(text)
        except Error:
            return  # such as for flags & 2, which can only mean the number
        if differs:
            raise self.fail(
                text,
                f"{name} is boolean in {files.place} and a number in other files, and an index "
                f"or count() treats the two differently; write {name} != 0",
            )


def _advice_without_fill(sample: int | None) -> str:
    """Only a sample's weight is checked for one sample alone."""
    if sample is not None:
        return " Use rename, or put such files in a sample with a weight of its own, as weight: 1."
    return (
        " Use rename, or build such files with a recipe of their own. To only store the value, "
        "make it a target, which is masked where it is absent."
    )
