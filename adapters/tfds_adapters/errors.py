"""The one exception type, and ways to give it a useful message."""

import contextlib
import difflib
import errno
from collections.abc import Iterable, Iterator

_LONGEST_DETAIL = 300
_SHORTAGES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.ENOSPC, errno.EDQUOT)
_SIMILAR = 0.75
_SHORTEST_TELLING_PART = 4


# No __str__ of its own: TFDS would re-raise such an exception as RuntimeError.
class Error(Exception):
    """Anything a user can cause. The message names the file and the cause.

    `hep_datasets.Error` and `tfds_adapters.Error` are this one class.

    Args:
        *args: The message, as for any exception.

    Example:
        >>> import tfds_adapters
        >>> try:
        ...     tfds_adapters.convert("my_dataset", "parqet", "copy")
        ... except tfds_adapters.Error as error:
        ...     print(error)
        no format 'parqet'; there are ... Did you mean 'parquet'?
    """


class ShortageError(Error):
    """This machine ran out of memory, file handles or space, so a file may well be healthy."""


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Puts `place` in front of the message of any `Error` on its way up."""
    try:
        yield
    except Error as error:
        error.args = (f"{place}: {error}",)
        raise


@contextlib.contextmanager
def reading(path: object, problem: str = "damaged or truncated") -> Iterator[None]:
    """Turns whatever a parser raises on a bad file into an `Error` that names the file."""
    with located(path):
        try:
            yield
        except Error:
            raise
        except MemoryError as error:
            raise ShortageError("ran out of memory while reading it") from error
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _SHORTAGES:
                raise ShortageError(error.strerror) from error
            if isinstance(error, OSError) and error.strerror:
                raise Error(error.strerror) from error
            one_line = " ".join(str(error).split())
            detail = one_line[:_LONGEST_DETAIL]
            raise Error(f"{problem} ({type(error).__name__}: {detail})") from error


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence " Did you mean 'x'?", or nothing if no known word is close."""
    by_lower_case = {name.lower(): name for name in known}
    typed = word.lower()
    for candidate in difflib.get_close_matches(typed, by_lower_case):
        if _is_likely_meant(typed, candidate):
            return f" Did you mean {by_lower_case[candidate]!r}?"
    return ""


def _is_likely_meant(typed: str, candidate: str) -> bool:
    """Among short words, difflib's own limit also takes `sin` for `int`."""
    if difflib.SequenceMatcher(None, candidate, typed).ratio() >= _SIMILAR:
        return True
    if len(typed) == len(candidate):
        wrong_letters = sum(mine != theirs for mine, theirs in zip(typed, candidate, strict=True))
        return wrong_letters == 1 or sorted(typed) == sorted(candidate)
    shorter, longer = sorted([typed, candidate], key=len)
    is_abridged = len(shorter) >= _SHORTEST_TELLING_PART and shorter in longer
    return is_abridged or longer.endswith(f".{shorter}")  # as in np.log
