"""Arithmetic, comparisons and logic. An `operator` is the class of its node in Python's `ast`."""

import ast
from dataclasses import replace

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Jagged
from hep_datasets.expressions.broadcast import (
    broadcast,
    in_common_type,
    is_constant,
    numbers,
    on_floats,
    shaped_like,
    signed,
)

_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
}
_WHOLE_DIVISIONS: dict[type, np.ufunc] = {
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
}
_BITWISE: dict[type, np.ufunc] = {
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
}
_COMPARISONS: dict[type, np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_INTEGER_BITS = 64
_INT64_LIMIT = 2**63
_WRAPPED_AROUND = 2.0**62
"""A whole number this far from the same result in floats has overflowed. Rounding is far less."""
_ADD_PARENTHESES = "put each comparison in parentheses, or use and/or"


def binary(operator: type, left: Jagged, right: Jagged) -> Jagged:
    if operator is ast.Pow:
        return _power(left, right)
    if operator is ast.Div:
        return on_floats(np.divide)(left, right)
    if operator in (ast.BitAnd, ast.BitOr) and (is_condition(left) or is_condition(right)):
        if not (is_condition(left) and is_condition(right)):
            raise Error(f"& or | joins a condition and a number; {_ADD_PARENTHESES}")
        return logical(left, right, is_and=operator is ast.BitAnd)
    left, right = broadcast(left, right)
    if operator in _BITWISE:
        return _bitwise(operator, left, right)
    if operator in _ARITHMETIC:
        return _arithmetic(_ARITHMETIC[operator], left, right)
    return _whole_division(_WHOLE_DIVISIONS[operator], left, right)


def _are_whole(first: Array, second: Array) -> bool:
    return first.dtype.kind != "f" and second.dtype.kind != "f"


def _power(left: Jagged, right: Jagged) -> Jagged:
    """In floats, except that whole constants stay whole, so that `event % 2**4` is exact."""
    if is_whole_constant(left) and is_whole_constant(right):
        base = int(left.values)
        exponent = int(right.values)
        if 0 <= exponent < _INTEGER_BITS and abs(base**exponent) < _INT64_LIMIT:
            return shaped_like(left, np.array(base**exponent), left.missing, right.missing)
    return on_floats(np.power)(left, right)


def is_whole_constant(operand: Jagged) -> bool:
    return is_constant(operand.values) and operand.values.dtype.kind == "i"


def _bitwise(operator: type, left: Jagged, right: Jagged) -> Jagged:
    first, second = in_common_type(left, right)
    if not _are_whole(first, second):
        raise Error(f"&, |, << and >> need whole numbers; {_ADD_PARENTHESES}")
    result = shaped_like(left, _BITWISE[operator](first, second), left.missing, right.missing)
    if operator is ast.LShift:
        refuse_overflow(result, first * 2.0**second)
    return result


def _arithmetic(operation: np.ufunc, left: Jagged, right: Jagged) -> Jagged:
    first, second = in_common_type(left, right)
    if not _are_whole(first, second):
        return shaped_like(left, operation(first, second), left.missing, right.missing)
    values = operation(signed(first), signed(second))
    result = shaped_like(left, values, left.missing, right.missing)
    refuse_overflow(result, operation(first.astype(float), second))
    return result


def _whole_division(operation: np.ufunc, left: Jagged, right: Jagged) -> Jagged:
    """`//` or `%`. Whole numbers have no NaN, so dividing one by zero gives a missing value."""
    dividend, divisor = in_common_type(left, right)
    can_be_zero = not is_constant(divisor) or divisor == 0
    by_zero = None
    if _are_whole(dividend, divisor) and can_be_zero:
        by_zero = divisor == 0
    return shaped_like(left, operation(dividend, divisor), left.missing, right.missing, by_zero)


def refuse_overflow(result: Jagged, in_floats: Array) -> None:
    """Raises if a whole-number result has wrapped around. `in_floats` is the same, as floats."""
    wrapped = np.abs(in_floats - result.values) >= _WRAPPED_AROUND
    if shaped_like(result, wrapped, result.missing).truth().any():
        raise Error("a whole number overflows 64 bits; multiply by 1.0 first to compute in floats")


def compare(operator: type, left: Jagged, right: Jagged) -> Jagged:
    left, right = broadcast(left, right)
    left_is_text = left.words is not None
    right_is_text = right.words is not None
    if left_is_text != right_is_text:
        raise Error("text cannot be compared with a number")
    comparison = _COMPARISONS[operator]
    if left_is_text and operator in (ast.Eq, ast.NotEq):
        values = comparison(left.values, right.values)  # equal words have equal codes
    else:
        values = comparison(numbers(left), numbers(right))
    return shaped_like(left, values, left.missing, right.missing)


def logical(left: Jagged, right: Jagged, *, is_and: bool) -> Jagged:
    """`and` or `or`. A side that decides the result does so even if the other is missing.

    So `nJet == 0 or Jet_pt[0] > 30` is true in an event without jets.
    """
    left, right = broadcast(left, right)
    if is_and:
        decided = np.logical_or(negation(left).truth(), negation(right).truth())
        values = ~decided
    else:
        decided = np.logical_or(condition(left).truth(), condition(right).truth())
        values = decided
    result = shaped_like(left, values, left.missing, right.missing)
    if result.missing is None:
        return result
    return replace(result, missing=result.missing & ~decided)


def is_condition(operand: Jagged) -> bool:
    return bool(operand.values.dtype == bool)


def condition(operand: Jagged) -> Jagged:
    """The operand as true or false. A missing value stays missing."""
    if operand.words is not None:
        raise Error("text is not a condition; compare it with ==")
    return shaped_like(operand, operand.truth(), operand.missing)


def negation(operand: Jagged) -> Jagged:
    return shaped_like(operand, ~condition(operand).values, operand.missing)


def unary(operator: type, operand: Jagged) -> Jagged:
    if operator is ast.Invert and not is_condition(operand):
        raise Error("~ needs a condition; use not, or compare with == 0")
    if operator in (ast.Not, ast.Invert):
        return negation(operand)
    values = numbers(operand)
    if operator is ast.USub:
        values = -signed(values)
    return shaped_like(operand, values, operand.missing)
