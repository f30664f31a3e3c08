"""Opening a ROOT file through a `Stream`, and finding its trees."""

import queue
from typing import Any

import uproot

from hep_datasets.basics.errors import Error, suggestion
from hep_datasets.basics.messages import listing
from hep_datasets.storage.stream import Range, Stream

RNTUPLE = "ROOT::RNTuple"
_TREES = ("TTree", "TNtuple", "TNtupleD", RNTUPLE)

# libdeflate is twice as fast as zlib. The documented `uproot.ZLIB.library` reaches only uproot's writer.
uproot.compression._decompress_ZLIB.library = "deflate"


class _Source(uproot.source.chunk.Source):  # type: ignore[misc]
    def __init__(self, _path: str, stream: Stream, **_: Any) -> None:
        super().__init__()
        self._stream, self._file_path, self._num_bytes = stream, repr(stream), stream.location.size

    def chunk(self, start: int, stop: int) -> Any:
        return self.chunks([(start, stop)], None)[0]

    def chunks(self, ranges: list[Range], notifications: queue.Queue[Any] | None) -> list[Any]:
        found = []
        for (start, stop), data in zip(ranges, self._stream.ranges(ranges), strict=True):
            found.append(
                uproot.source.chunk.Chunk(
                    self, start, stop, uproot.source.futures.TrivialFuture(data)
                )
            )
            if notifications:
                notifications.put(found[-1])
        return found

    @property
    def closed(self) -> bool:
        return self._stream.closed

    def __exit__(self, *_: object) -> None:
        self._stream.close()


def open_file(stream: Stream) -> Any:
    size = stream.location.size
    if size < 100 or stream.ranges([(0, 4)]) != [b"root"]:
        raise Error(f"truncated, or not a ROOT file: it has {size:,} bytes and no ROOT header")
    file = uproot.ReadOnlyFile(
        stream.location.path,
        array_cache=None,
        handler=_Source,
        stream=stream,
        begin_chunk_size=min(size, 403),
    )
    if file.fEND > size:
        raise Error(f"truncated: it has {size:,} bytes, and its header says {file.fEND:,}")
    return file.root_directory


def trees_in(file: Any) -> list[str]:
    """Without cycle numbers, so that a name opens the highest cycle."""
    return [name for name, kind in file.classnames(cycle=False).items() if kind in _TREES]


def chosen_tree(trees: list[str], wanted: str | None) -> str:
    if not trees:
        raise Error("it holds no tree: no TTree, TNtuple or RNTuple")
    if wanted is None:
        if len(trees) > 1 and "Events" not in trees:
            raise Error(
                f"it holds several trees, so name one with tree or --tree: {listing(trees, 30)}"
            )
        return trees[0] if len(trees) == 1 else "Events"
    if wanted.lstrip("/") not in trees:
        raise Error(f"no tree {wanted!r}; it has {listing(trees, 30)}.{suggestion(wanted, trees)}")
    return wanted.lstrip("/")
