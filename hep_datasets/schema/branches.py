"""What the branches of an input hold."""

import math
from dataclasses import dataclass, replace

TEXT = "text"


@dataclass(frozen=True)
class Branch:
    """What a branch holds. `dtype` is a NumPy name or `TEXT`, and `depth` counts its levels of lists."""

    dtype: str = ""
    depth: int = 0
    inner: int = 0
    """In a list of fixed-size arrays, their size."""
    problem: str = ""
    """Why it cannot be used, if it cannot."""
    doubtful: bool = False
    """With a problem: it looks numeric, so a pattern must not skip it."""
    hint: str = ""
    """What a reader of text found out about it, and needs again to read it."""
    untyped: bool = False
    """It holds nothing but nulls and empty lists, so `dtype` is only a stand-in."""

    def like(self, fitted: "Branch") -> "Branch":
        """The type to read it in, given the one in some specs. A condition selects where a number would index."""
        changes_meaning = (self.dtype == "bool") != (fitted.dtype == "bool") and TEXT not in (
            self.dtype,
            fitted.dtype,
        )
        if self.untyped:
            return fitted
        return replace(self, dtype=fitted.dtype) if changes_meaning and not fitted.untyped else self


Schema = dict[str, Branch]


def listed(dtype: str, sizes: tuple[int | None, ...], *, untyped: bool = False) -> Branch:
    """A value inside lists. `sizes` has, outermost first, each list's fixed size or None."""
    fixed = [size for size in sizes[1:] if size]
    if len(sizes) > 1 and len(fixed) == len(sizes) - 1:
        return Branch(dtype, 2, inner=math.prod(fixed), untyped=untyped)
    return Branch(dtype, len(sizes), untyped=untyped)


def type_text(branch: Branch) -> str:
    return branch.dtype + (f"[][{branch.inner}]" if branch.inner else "[]" * branch.depth)


def quoted(branch: str) -> str:
    """The expression that is just this branch, whatever its name."""
    return "`" + branch.replace("`", "``") + "`"
