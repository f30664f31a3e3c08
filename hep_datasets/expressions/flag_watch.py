"""Telling from the values that an index, or what is counted, is really a flag."""

import ast
from dataclasses import dataclass, field

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.columns.jagged import Jagged, true_before
from hep_datasets.expressions.broadcast import same_lists
from hep_datasets.expressions.flags import Use
from hep_datasets.expressions.operators import is_condition


@dataclass
class FlagWatch:
    """Evidence from any chunks, which merges in any order. Uses go by how they are written."""

    suspected: dict[str, str] = field(default_factory=dict)
    """The warning for each use that looked like that of a flag in some event."""
    cleared: set[str] = field(default_factory=set)
    """The uses that some event showed to be no flag."""

    def see_index(self, use: Use, indexed: Jagged, positions: Jagged) -> None:
        """An index into its own collection is suspect if it is only ever 0 or 1."""
        if not self._is_open(use, positions):
            return
        is_own_collection = same_lists(indexed.offsets, positions.offsets)
        if not is_own_collection or not _only_0_and_1(positions.real_values()):
            self.cleared.add(use.written)
        elif not _is_an_order(positions):
            self._suspect(use)

    def see_count(self, use: Use, counted: Jagged) -> None:
        if not self._is_open(use, counted):
            return
        values = counted.real_values()
        if not _only_0_and_1(values):
            self.cleared.add(use.written)
        elif not values.all():
            self._suspect(use)

    def _is_open(self, use: Use, operand: Jagged) -> bool:
        """Whether it is still a question. `x + 0` is how a recipe says that it means numbers."""
        if not operand.depth or is_condition(operand) or operand.words is not None:
            return False
        match use.operand:
            case ast.BinOp(op=ast.Add(), right=ast.Constant(value=0)):
                return False
        return use.written not in self.cleared

    def _suspect(self, use: Use) -> None:
        self.suspected[use.written] = (
            f"{ast.unparse(use.operand)} is only ever 0 or 1, like a flag, but {use.effect}; "
            f"write {use.as_condition}, or {use.as_number} if that is what you mean"
        )

    def absorb(self, other: "FlagWatch") -> None:
        self.suspected |= other.suspected
        self.cleared |= other.cleared

    def warnings(self) -> list[str]:
        return [self.suspected[use] for use in sorted(self.suspected.keys() - self.cleared)]


def _only_0_and_1(values: Array) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _is_an_order(positions: Jagged) -> bool:
    """Whether lists of 0 and 1 are all [], [0], [0, 1] or [1, 0], which sort a collection."""
    offsets = positions.offsets[0]
    lengths = np.diff(offsets)
    ones = np.diff(true_before(positions.truth())[offsets])
    return bool(((lengths <= 2) & (ones == lengths // 2)).all())
