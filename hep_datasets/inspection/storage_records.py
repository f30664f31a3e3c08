"""The storage of a shard of serialised examples: TFRecord, Riegeli or ArrayRecord."""

import re

from hep_datasets.basics.arrays import Array
from hep_datasets.basics.errors import Error
from hep_datasets.inspection.storage import Cluster, Size, Storage, StoredColumn
from hep_datasets.storage.location import Location
from tfds_adapters.formats import shard_class
from tfds_adapters.formats.riegeli_chunks import COMPRESSIONS, read_footer
from tfds_adapters.formats.riegeli_framing import read_chunk, read_header
from tfds_adapters.formats.shard import is_remote

_TITLES = {"tfrecord": "TFRecord", "riegeli": "Riegeli", "array_record": "ArrayRecord"}
_TFRECORD_FRAME = 16


def record_format(name: str) -> str | None:
    """The record format that a shard's name states, in either naming."""
    found = re.search(rf"\.({'|'.join(_TITLES)})(-\d+-of-\d+)?$", name)
    return found[1] if found else None


def record_storage(location: Location, file_format: str) -> Storage:
    if is_remote(location.path):
        raise Error("a shard of records must be on a mounted file system")
    shard = shard_class(file_format)(location.path)
    data, begins, header, end = shard.data, [], 0, len(shard.data)
    pages, uncompressed = shard.length, len(data) - _TFRECORD_FRAME * shard.length
    if file_format != "tfrecord":
        header = end = read_header(data, 0).end
    if file_format == "array_record" and len(listed := read_footer(data)):
        begins, pages, uncompressed = [int(listed[0, 0])], len(listed), int(listed[:, 1].sum())
        end = read_header(data, int(listed[-1, 0])).end
    elif file_format != "tfrecord":
        position, uncompressed = header, 0
        while shard.length and position < len(data):
            chunk = read_header(data, position)
            if chunk.records:
                begins.append(position)
                uncompressed, end = uncompressed + chunk.decoded_size, chunk.end
            position = chunk.end
        pages = len(begins)
    header = begins[0] if begins else header
    size = Size(pages, end - header, uncompressed)
    return Storage(
        name=location.name,
        format=_TITLES[file_format],
        terms=f"a cluster is a shard, and a page a {'record' if file_format == 'tfrecord' else 'chunk'}",
        compression=_codec(data, begins[0]) if begins else "none",
        entries=shard.length,
        fields=1,
        size=size,
        clusters=[Cluster(shard.length, size)],
        columns=[StoredColumn("record", "bytes", shard.length, size, 0)],
        header=header,
        footer=len(data) - end,
    )


def _codec(data: Array, begin: int) -> str:
    """A Riegeli chunk starts with a byte that names it."""
    code = read_chunk(data, begin).data[0]
    return next((name for name, own in COMPRESSIONS.items() if own == code), "unknown")
