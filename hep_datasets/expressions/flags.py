"""Numbers that are meant as true or false.

A cut takes any number but 0 as true. An index takes a number as a position, and `count` counts
every number, 0 too. So a flag that is right in a cut is silently wrong in those two places.
"""

import ast
from dataclasses import dataclass

from hep_datasets.expressions.syntax import parse


@dataclass(frozen=True)
class Use:
    """An `x[operand]` or a `count(operand)`."""

    node: ast.Subscript | ast.Call
    operand: ast.expr

    @property
    def written(self) -> str:
        return ast.unparse(self.node)

    @property
    def effect(self) -> str:
        """What becomes of a flag here."""
        if isinstance(self.node, ast.Subscript):
            return f"{self.written} takes it as a position"
        return f"{self.written} counts every item, whatever its value"

    @property
    def as_condition(self) -> str:
        """How to write it if the operand is a flag."""
        return self._written_with(ast.Compare(self.operand, [ast.NotEq()], [ast.Constant(0)]))

    @property
    def as_number(self) -> str:
        """How to write it to show that the operand is no flag."""
        return self._written_with(ast.BinOp(self.operand, ast.Add(), ast.Constant(0)))

    def _written_with(self, operand: ast.expr) -> str:
        if isinstance(self.node, ast.Subscript):
            return ast.unparse(ast.Subscript(self.node.value, operand, ast.Load()))
        return ast.unparse(ast.Call(self.node.func, [operand], []))


def uses_in(text: str) -> list[Use]:
    """Every index and every count of an expression, without those of its definitions."""
    uses = []
    for node in ast.walk(parse(text)):
        match node:
            case ast.Subscript(slice=key) if not isinstance(key, ast.Slice | ast.Tuple):
                uses.append(Use(node, key))
            case ast.Call(func=ast.Name(id="count"), args=[counted]):
                uses.append(Use(node, counted))
    return uses


def conditions_in(text: str) -> list[ast.expr]:
    """The parts of an expression that it takes as true or false."""
    conditions = []
    for node in ast.walk(parse(text)):
        match node:
            case ast.BoolOp(values=parts):
                conditions += parts
            case ast.UnaryOp(op=ast.Not(), operand=negated):
                conditions.append(negated)
            case ast.Call(func=ast.Name(id="any" | "all" | "where"), args=[first, *_]):
                conditions.append(first)
    return conditions
