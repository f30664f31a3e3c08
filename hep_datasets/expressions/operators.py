"""Arithmetic, comparisons, logic and indexing."""

import ast
from dataclasses import replace

import numpy as np

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.columns.jagged import Jagged, offsets_of, spans
from hep_datasets.expressions.broadcast import (
    LengthsDifferError,
    broadcast,
    common,
    numbers,
    on_floats,
    result,
    same_lists,
    signed,
)

_SUMS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply}
_BITS = {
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


def binary(operator: type, left: Jagged, right: Jagged) -> Jagged:
    if operator is ast.Pow and all(
        not side.values.ndim and side.values.dtype.kind == "i" for side in (left, right)
    ):
        base, exponent = int(left.values), int(right.values)
        if 0 <= exponent < 64 and abs(base**exponent) < 1 << 63:  # so that event % 2**4 is exact
            return result(np.array(base**exponent), left, left.missing, right.missing)
    if operator in (ast.Div, ast.Pow):
        return on_floats(np.divide if operator is ast.Div else np.power)(left, right)
    if operator in (ast.BitAnd, ast.BitOr) and np.bool_ in (left.values.dtype, right.values.dtype):
        if left.values.dtype != right.values.dtype:
            raise Error(
                "& or | joins a condition and a number; put each comparison in parentheses, or use and/or"
            )
        return logical(left, right, is_and=operator is ast.BitAnd)
    left, right = broadcast(left, right)
    a, b = common(left, right)
    whole = a.dtype.kind != "f" and b.dtype.kind != "f"
    by_zero = None
    if operator in _BITS:
        if not whole:
            raise Error(
                "&, |, << and >> need whole numbers; put each comparison in parentheses, or use and/or"
            )
        values = _BITS[operator](a, b)
    elif operator in _SUMS:
        values = _SUMS[operator](signed(a), signed(b)) if whole else _SUMS[operator](a, b)
    else:
        values = (np.floor_divide if operator is ast.FloorDiv else np.mod)(a, b)
        by_zero = b == 0 if whole and (b.ndim or not b) else None
    found = result(values, left, left.missing, right.missing, by_zero)
    if whole and (operator in _SUMS or operator is ast.LShift):
        rough = a * 2.0**b if operator is ast.LShift else _SUMS[operator](a.astype(float), b)
        refuse_overflow(found, rough)
    return found


def refuse_overflow(found: Jagged, rough: Array) -> None:
    """`rough` is the same result, computed in floats."""
    if result(np.abs(rough - found.values) >= 2.0**62, found, found.missing).truth().any():
        raise Error("a whole number overflows 64 bits; multiply by 1.0 first to compute in floats")


def compare(operator: type, left: Jagged, right: Jagged) -> Jagged:
    left, right = broadcast(left, right)
    texts = left.words is not None and right.words is not None and operator in (ast.Eq, ast.NotEq)
    if not texts and (left.words is None) != (right.words is None):
        raise Error("text cannot be compared with a number")
    a, b = (left.values, right.values) if texts else (numbers(left), numbers(right))
    return result(_COMPARISONS[operator](a, b), left, left.missing, right.missing)


def logical(left: Jagged, right: Jagged, *, is_and: bool) -> Jagged:
    """A side that decides the result does so even if the other is missing: `nJet == 0 or Jet_pt[0] > 30`."""
    left, right = broadcast(left, right)
    decided = np.logical_or(
        *((negation(side) if is_and else condition(side)).truth() for side in (left, right))
    )
    found = result(~decided if is_and else decided, left, left.missing, right.missing)
    return found if found.missing is None else replace(found, missing=found.missing & ~decided)


def condition(operand: Jagged) -> Jagged:
    if operand.words is not None:
        raise Error("text is not a condition; compare it with ==")
    return result(operand.truth(), operand, operand.missing)


def negation(operand: Jagged) -> Jagged:
    return result(~condition(operand).values, operand, operand.missing)


def unary(operator: type, operand: Jagged) -> Jagged:
    if operator is ast.Invert and operand.values.dtype != bool:
        raise Error("~ needs a condition; use not, or compare with == 0")
    if operator in (ast.Not, ast.Invert):
        return negation(operand)
    return result(
        -signed(numbers(operand)) if operator is ast.USub else numbers(operand),
        operand,
        operand.missing,
    )


def _lists(operand: Jagged) -> Array:
    if not operand.depth:
        raise Error("only a list can be indexed, and this is one value per event")
    return operand.offsets[0]


def index(operand: Jagged, key: Jagged) -> Jagged:
    """By a mask, or by positions. A position that a list does not have gives a missing value."""
    offsets = _lists(operand)
    if key.values.dtype == bool:
        return _masked(operand, key)
    if key.values.dtype.kind == "f" or key.depth > 1:
        raise Error("an index must be a whole number, a list of them, or a condition")
    starts, counts, places = offsets[:-1], np.diff(offsets), signed(numbers(key))
    if key.depth:
        starts, counts = (
            np.repeat(starts, np.diff(key.offsets[0])),
            np.repeat(counts, np.diff(key.offsets[0])),
        )
    elif not places.ndim and places < 0:
        places = (
            counts + places
        )  # only a literal counts from the end: in a branch such as Muon_jetIdx, -1 is "none"
    absent = (places < 0) | (places >= counts) | (False if key.missing is None else key.missing)
    items = operand.inner()
    # One extra item stands for all that are absent: an empty list, or a missing value.
    if items.depth:
        items = items.inner().within(np.append(items.offsets[0], items.offsets[0][-1]))
    else:
        gaps = np.zeros(len(items), bool) if items.missing is None else items.missing
        items = Jagged(
            np.append(items.values, np.zeros(1, items.values.dtype)),
            (),
            np.append(gaps, True),
            items.words,
        )
    picked = items.take(np.where(absent, len(items) - 1, starts + places))
    return picked.within(key.offsets[0]) if key.depth else picked


def _masked(operand: Jagged, mask: Jagged) -> Jagged:
    if not 0 < mask.depth <= operand.depth:
        raise Error("a mask needs one condition per item of the list that it selects from")
    if not same_lists(operand.offsets, mask.offsets):
        raise LengthsDifferError.between(0, 1)
    if mask.depth > 1:
        return _masked(operand.inner(), mask.inner()).within(operand.offsets[0])
    keep = mask.truth()
    return operand.inner().take(np.flatnonzero(keep)).within(offsets_of(keep)[operand.offsets[0]])


def sliced(operand: Jagged, start: int | None, stop: int | None) -> Jagged:
    offsets = _lists(operand)
    counts = np.diff(offsets)

    def bound(place: int) -> Array:
        return np.clip(counts + place if place < 0 else place, 0, counts)

    first, last = bound(start or 0), counts if stop is None else bound(stop)
    kept, items = spans(offsets[:-1] + first, np.maximum(last - first, 0))
    return operand.inner().take(items).within(kept)
