"""The machine code of kernels, kept on disk in place of Numba's own cache.

Numba's cache looks only at a kernel's own file, so it runs old code after a callee elsewhere has
changed. It also trusts the bytes that it reads, and fails the call if it cannot write.

Here each variant of a kernel is one file, with no index: a seal, then the pickled code. The seal
is a hash of that code together with the kernel's fingerprint, so one comparison refuses both a
stale and a damaged file. The kernel is then compiled again, and the file replaced.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
import uuid
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize, sigutils
from numba.core.runtime import rtsys

from tfds_adapters.native.fingerprint import fingerprint

MOST_FILES = 400
"""In one folder. Renamed kernels and killed writers leave files that nothing replaces."""
_SUFFIX = ".kernel"
_SEAL_SIZE = hashlib.sha256().digest_size


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled variant, or None if it has to be compiled."""
        if self._numba_cache is None:
            return None
        path = self._path(signature, context.codegen())
        try:
            contents = path.read_bytes()
        except OSError:
            return None
        seal = contents[:_SEAL_SIZE]
        pickled = contents[_SEAL_SIZE:]
        if seal != self._seal(path, pickled):
            return None
        try:
            compiled = pickle.loads(pickled)
        except (AttributeError, ImportError):  # it refers to a class that has since moved
            return None
        # Numba's own cache loads the whole compiler here, which takes a quarter of a second.
        # Machine code needs only the runtime that allocates its arrays.
        rtsys.initialize(context)
        _log(f"data loaded from {str(path)!r}")
        return self._numba_cache.rebuild(context, compiled)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._numba_cache is None or not self._numba_cache.check_cachable(compiled):
            return
        path = self._path(signature, compiled.codegen)
        pickled = serialize.dumps(self._numba_cache.reduce(compiled))
        with contextlib.suppress(OSError):  # a full disk costs the next process a compilation
            _replace(path, self._seal(path, pickled) + pickled)
            _log(f"data saved to {str(path)!r}")
            _remove_oldest(path.parent)

    @functools.cached_property
    def _numba_cache(self) -> Any:
        """Numba's part of the work: to choose the folder, and to serialise machine code."""
        try:
            return caching.CompileResultCacheImpl(self._dispatcher.py_func)
        except (RuntimeError, OSError):
            return None  # no folder can be written to, neither beside the code nor in ~/.cache

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Variants that may be in use side by side have files of their own."""
        argument_types, _ = sigutils.normalize_signature(signature)
        variant = (
            [_described(argument) for argument in argument_types],
            codegen.magic_tuple(),  # the processor
            bool(numba.config.BOUNDSCHECK),
            sys.implementation.cache_tag,
            numba.__version__,
        )
        variant_hash = hashlib.sha256(repr(variant).encode()).hexdigest()[:20]
        function = self._dispatcher.py_func
        module = function.__module__.rpartition(".")[2]
        folder = Path(self._numba_cache.locator.get_cache_path())
        return folder / f"{module}.{function.__name__}-{variant_hash}{_SUFFIX}"

    def _seal(self, path: Path, pickled: bytes) -> bytes:
        return hashlib.sha256(fingerprint(self._dispatcher) + path.name.encode() + pickled).digest()


def _described(numba_type: Any) -> str:
    """A type's name, and the fields of any NamedTuple in it, which the name leaves out."""
    description = str(numba_type)
    if isinstance(numba_type, numba.types.BaseTuple):
        description += str(getattr(numba_type, "fields", ()))
        description += str([_described(member) for member in numba_type])
    return description


def _replace(path: Path, contents: bytes) -> None:
    """Other processes see the old file or the new one, and never a part of either."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"draft-{uuid.uuid4().hex}{_SUFFIX}")
    try:
        draft.write_bytes(contents)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_oldest(folder: Path) -> None:
    paths = list(folder.glob(f"*{_SUFFIX}"))
    if len(paths) <= MOST_FILES:
        return
    paths.sort(key=lambda path: path.stat().st_mtime)
    for path in paths[:-MOST_FILES]:
        path.unlink(missing_ok=True)


def _log(message: str) -> None:
    if numba.config.DEBUG_CACHE:
        print(f"[cache] {message}")
