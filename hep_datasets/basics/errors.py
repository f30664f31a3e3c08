"""`Error`, the ways to give it a useful message, and the kinds that a build treats specially."""

from tfds_adapters.errors import Error, ShortageError, located, reading, suggestion

__all__ = [
    "Error",
    "InterruptedBuildError",
    "PreprocessingError",
    "ShortageError",
    "UnreadableError",
    "located",
    "reading",
    "suggestion",
]


class UnreadableError(Error):
    """The fault lies with one input file, so `on_bad_file: skip` may leave it out."""


class InterruptedBuildError(Error):
    """The build stopped through no fault of its recipe or files, so the same command resumes it."""


class PreprocessingError(Error):
    """The fault lies with the user's function, so no file may be skipped for it."""
