"""The one exception type, and ways to give it a useful message."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

_LONGEST_DETAIL = 300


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
        except Exception as error:
            if isinstance(error, OSError) and error.strerror:
                raise Error(error.strerror) from error
            one_line = " ".join(str(error).split())
            detail = one_line[:_LONGEST_DETAIL]
            raise Error(f"{problem} ({type(error).__name__}: {detail})") from error


def suggestion(word: str, known: Iterable[str]) -> str:
    """The sentence " Did you mean 'x'?", or nothing if no known word is close."""
    by_lower_case = {name.lower(): name for name in known}
    closest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    if not closest:
        return ""
    return f" Did you mean {by_lower_case[closest[0]]!r}?"
