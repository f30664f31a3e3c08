"""The contents of Riegeli chunks, and the footer that makes an ArrayRecord file of them."""

import functools
import tempfile
from collections.abc import Callable
from typing import Any

import cramjam
import numpy as np

from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.formats.riegeli_framing import (
    BLOCK,
    SIMPLE,
    TRANSPOSED,
    Chunk,
    ChunkWriter,
    read_chunk,
)
from tfds_adapters.native import varint
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.compiling import kernel

COMPRESSIONS = {"none": 0, "brotli": ord("b"), "zstd": ord("z"), "snappy": ord("s")}
_CODECS: dict[int, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    ord("b"): (functools.partial(cramjam.brotli.compress, level=4), cramjam.brotli.decompress),
    ord("z"): (functools.partial(cramjam.zstd.compress, level=1), cramjam.zstd.decompress),
    ord("s"): (cramjam.snappy.compress_raw, cramjam.snappy.decompress_raw),
}
_ARRAY_RECORD_MAGIC = 0x71930E704FDAE05E
_WRITER_OPTIONS = (
    b"group_size:1,transpose:false,pad_to_block_boundary:false,uncompressed,max_parallelism:1"
)


def simple_chunk(records: Records, compression: str = "none") -> Chunk:
    """A chunk of records that lie back to back in their buffer."""
    code = COMPRESSIONS[compression]

    def squeezed(data: Array) -> bytes:
        return varint.encoded(len(data)) + bytes(_CODECS[code][0](data)) if code else data.tobytes()

    sizes = squeezed(varint.put_all(records.sizes))
    data = b"".join([bytes([code]), varint.encoded(len(sizes)), sizes, squeezed(records.data)])
    return Chunk(SIMPLE, len(records), len(records.data), np.frombuffer(data, np.uint8))


def records_of(chunk: Chunk) -> Records:
    if chunk.kind == TRANSPOSED:
        return _transposed(chunk)
    if chunk.kind != SIMPLE:
        raise Error(f"records in a chunk of unknown type {chunk.kind:#x}")
    code = int(chunk.data[0])
    if code and code not in _CODECS:
        raise Error(f"unknown compression type {code:#x}")

    def expanded(data: Array) -> Array:
        if not code:
            return data
        size, at = varint.decoded(data.data, 0)
        plain = np.frombuffer(_CODECS[code][1](data[at:]), np.uint8) if size else data[:0]
        if len(plain) != size:
            raise Error("damaged: a chunk decompresses to the wrong size")
        return plain

    sizes_size, at = varint.decoded(chunk.data.data, 1)
    sizes = varint.get_all(expanded(chunk.data[at : at + sizes_size]))
    values = expanded(chunk.data[at + sizes_size :])
    in_range = ((sizes >= 0) & (sizes <= len(values))).all()
    if not (
        in_range
        and len(sizes) == chunk.records
        and sizes.sum() == len(values) == chunk.decoded_size
    ):
        raise Error("damaged: a chunk's record sizes do not add up")
    return Records.packed(values, sizes)


def _transposed(chunk: Chunk) -> Records:
    """The specification leaves these out, so Riegeli's own decoder inside `array_record` reads them."""
    from array_record.python.array_record_module import ArrayRecordReader

    # One chunk per file: that reader assumes that all of a file's chunks hold equally many records.
    with tempfile.NamedTemporaryFile() as file:
        writer = ChunkWriter(file.file)  # type: ignore[arg-type]
        begin = writer.write(chunk)
        write_footer(writer, np.array([[begin, chunk.decoded_size, chunk.records]]))
        file.flush()
        reader = ArrayRecordReader(file.name, "readahead_buffer_size:0,max_parallelism:0")
        try:
            return Records.of_list(reader.read(0, chunk.records))
        finally:
            reader.close()


def _message(*numbers: int) -> bytes:
    """A protobuf message whose fields 1, 2, ... are these integers."""
    return b"".join(
        bytes([field << 3]) + varint.encoded(number) for field, number in enumerate(numbers, 1)
    )


def write_footer(writer: ChunkWriter, table: Array) -> None:
    """Ends an ArrayRecord file. `table` has the position, decoded size and record count of each chunk."""
    summary = (
        _message(1, len(table), int(table[:, 2].sum()))
        + b"\x22"
        + varint.encoded(len(_WRITER_OPTIONS))
    )
    summary = (
        b"\x0a" + varint.encoded(len(summary) + len(_WRITER_OPTIONS)) + summary + _WRITER_OPTIONS
    )
    entries, sizes = _footer_entries(table)
    data = np.concatenate([np.frombuffer(summary, np.uint8), entries])
    footer_at = writer.write(simple_chunk(Records.packed(data, np.append(len(summary), sizes))))
    writer.pad_to_block()
    writer.write(simple_chunk(Records.of_list([_message(footer_at, _ARRAY_RECORD_MAGIC)] * 3)))
    writer.pad_to_block()


def read_footer(file: Array) -> Array:
    """The table that `write_footer` takes."""
    if len(file) < 2 * BLOCK or len(file) % BLOCK:
        raise Error("truncated, or not an ArrayRecord file")
    postscript = records_of(read_chunk(file, len(file) - BLOCK)).to_list()[0]
    footer_at, _ = varint.decoded(memoryview(postscript), 1)
    if postscript != _message(footer_at, _ARRAY_RECORD_MAGIC):
        raise Error("truncated, or not an ArrayRecord file")
    footer = records_of(read_chunk(file, footer_at))
    table = _footer_table(footer.data, footer.starts[1:], footer.sizes[1:])
    if ((table < 0).any() or (table[:, 2] > len(file)).any()) or (np.diff(table[:, 0]) <= 0).any():
        raise Error("damaged: the footer is malformed")
    return table


@kernel
def _footer_entries(table: Array) -> tuple[Array, Array]:
    data, sizes = np.empty(30 * len(table), np.uint8), np.empty(len(table), np.int64)
    at = 0
    for row in range(len(table)):
        start = at
        for field in range(3):
            data[at] = field + 1 << 3
            at = varint.put(data, at + 1, table[row, field])
        sizes[row] = at - start
    return data[:at], sizes


@kernel
def _footer_table(data: Array, starts: Array, sizes: Array) -> Array:
    table = np.full((len(starts), 3), -1, np.int64)
    for row in range(len(starts)):
        at, stop = starts[row], starts[row] + sizes[row]
        for field in range(3):
            if at < stop and data[at] == field + 1 << 3:
                table[row, field], at = varint.get(data, at + 1, stop)
    return table
