"""Chunks within a Riegeli file: their headers, and the block header that interrupts them every 64 KiB.

The format is specified in google/riegeli, doc/riegeli_records_file_format.md.
"""

from typing import BinaryIO, NamedTuple

import numpy as np

from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.native.arrays import Array
from tfds_adapters.native.compiling import kernel
from tfds_adapters.native.highway import highway_hash, new_state
from tfds_adapters.native.memory import copy, load64, store64

BLOCK = 1 << 16
SIGNATURE, METADATA, PADDING, SIMPLE, TRANSPOSED = b"smprt"
_BLOCK_HEAD, _CHUNK_HEAD = 24, 40
_PROBLEMS = (
    "",
    "is cut short",
    "has a wrong header hash",
    "has a wrong block header",
    "has a wrong data hash",
)


class Header(NamedTuple):
    kind: int
    records: int
    decoded_size: int
    end: int


class Chunk(NamedTuple):
    kind: int
    records: int
    decoded_size: int
    data: Array


def read_header(file: Array, begin: int) -> Header:
    head = np.empty(_CHUNK_HEAD, np.uint8)
    problem, end = _header(new_state(), file, begin, head)
    _complain(problem, begin)
    _hash, _size, _data_hash, kind_and_records, decoded_size = head.view("<u8").tolist()
    return Header(kind_and_records & 0xFF, kind_and_records >> 8, decoded_size, end)


def read_chunks(file: Array, begins: Array) -> tuple[Array, Records]:
    """Kind, record count and decoded size of each chunk as three columns, and its data. Checks every hash."""
    return gather_chunks(file, np.zeros_like(begins), np.full_like(begins, len(file)), begins)


def gather_chunks(
    memory: Array, origins: Array, file_sizes: Array, begins: Array
) -> tuple[Array, Records]:
    """The same, where each chunk's file is a stretch of `memory`."""
    problem, begin, heads, data = _chunks(memory, origins, file_sizes, begins)
    _complain(problem, begin)
    fields = np.stack([heads[:, 3] & 0xFF, heads[:, 3] >> 8, heads[:, 4]], axis=1)
    return fields, Records.packed(data, heads[:, 1].copy())


def read_chunk(file: Array, begin: int) -> Chunk:
    fields, contents = read_chunks(file, np.array([begin]))
    kind, records, decoded_size = fields[0].tolist()
    return Chunk(kind, records, decoded_size, contents.data)


def _complain(problem: int, begin: int) -> None:
    if problem:
        raise Error(f"damaged or truncated: the chunk at byte {begin} {_PROBLEMS[problem]}")


class ChunkWriter:
    """Starts a file with the signature and appends chunks to it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.position = 0
        self.write(Chunk(SIGNATURE, 0, 0, np.empty(0, np.uint8)))

    def write_many(self, kind: int, records: int, decoded_sizes: Array, contents: Records) -> Array:
        """Writes a chunk for each item of `contents`, and returns where they begin."""
        begins, framed = _framed(
            self.position,
            kind,
            records,
            decoded_sizes,
            contents.data,
            contents.starts,
            contents.sizes,
        )
        self._file.write(framed.data)
        self.position += len(framed)
        return begins

    def write(self, chunk: Chunk) -> int:
        contents = Records.of_matrix(np.array(chunk.data)[None])
        return int(
            self.write_many(chunk.kind, chunk.records, np.array([chunk.decoded_size]), contents)[0]
        )

    def pad_to_block(self) -> None:
        if self.position % BLOCK:
            size = -self.position % BLOCK - _CHUNK_HEAD
            self.write(
                Chunk(
                    PADDING,
                    0,
                    0,
                    np.zeros(size if size >= 0 else size + BLOCK - _BLOCK_HEAD, np.uint8),
                )
            )


@kernel
def _after(position: int, size: int) -> int:
    """The position `size` bytes of content further on."""
    usable = BLOCK - _BLOCK_HEAD
    return position + size + (size + (position + usable - 1) % BLOCK) // usable * _BLOCK_HEAD


@kernel
def _chunk_end(begin: int, size: int, records: int) -> int:
    least = begin + records
    if 0 < least % BLOCK <= _BLOCK_HEAD:
        least += _BLOCK_HEAD + 1 - least % BLOCK
    return max(_after(begin, _CHUNK_HEAD + size), least)


@kernel
def _next_piece(position: int, left: int) -> tuple[int, int]:
    """Where content goes on from `position`, and how much of `left` comes before the next block header."""
    if position % BLOCK == 0:
        position += _BLOCK_HEAD
    return position, min(left, BLOCK - position % BLOCK)


@kernel
def _extract(file: Array, position: int, size: int, target: Array, at: int) -> None:
    while size:
        position, piece = _next_piece(position, size)
        copy(target, at, file, position, piece)
        position, at, size = position + piece, at + piece, size - piece


@kernel
def _insert(framed: Array, origin: int, position: int, source: Array, at: int, size: int) -> None:
    while size:
        position, piece = _next_piece(position, size)
        copy(framed, position - origin, source, at, piece)
        position, at, size = position + piece, at + piece, size - piece


@kernel
def _header(state: Array, file: Array, begin: int, head: Array) -> tuple[int, int]:
    """Fills `head`. Returns an index into `_PROBLEMS` and the chunk's end, which lies within the file."""
    if (
        not 0 <= begin <= len(file)
        or 0 < begin % BLOCK <= _BLOCK_HEAD
        or _after(begin, _CHUNK_HEAD) > len(file)
    ):
        return 1, 0
    _extract(file, begin, _CHUNK_HEAD, head, 0)
    if load64(head, 0) != highway_hash(state, head, 8, _CHUNK_HEAD - 8):
        return 2, 0
    size, records = load64(head, 8), load64(head, 24) >> 8
    if not 0 <= size <= len(file) or records < 0 or _chunk_end(begin, size, records) > len(file):
        return 1, 0
    return 0, _chunk_end(begin, size, records)


@kernel
def _chunks(
    memory: Array, origins: Array, file_sizes: Array, begins: Array
) -> tuple[int, int, Array, Array]:
    state = new_state()
    heads = np.empty((len(begins), _CHUNK_HEAD // 8), np.int64)
    head = np.empty(_CHUNK_HEAD, np.uint8)
    total = 0
    for i in range(len(begins)):
        file, begin = memory[origins[i] : origins[i] + file_sizes[i]], begins[i]
        problem, end = _header(state, file, begin, head)
        if problem:
            return problem, begin, heads, head
        for block in range(begin + -begin % BLOCK, end, BLOCK):
            if (
                load64(file, block) != highway_hash(state, file, block + 8, 16)
                or load64(file, block + 8) != block - begin
                or load64(file, block + 16) != end - block
            ):
                return 3, begin, heads, head
        copy(heads, i * _CHUNK_HEAD, head, 0, _CHUNK_HEAD)
        total += heads[i, 1]
    data = np.empty(total, np.uint8)
    at = 0
    for i in range(len(begins)):
        file = memory[origins[i] : origins[i] + file_sizes[i]]
        _extract(file, _after(begins[i], _CHUNK_HEAD), heads[i, 1], data, at)
        if heads[i, 2] != highway_hash(state, data, at, heads[i, 1]):
            return 4, begins[i], heads, head
        at += heads[i, 1]
    return 0, 0, heads, data


@kernel
def _framed(
    origin: int,
    kind: int,
    records: int,
    decoded_sizes: Array,
    data: Array,
    starts: Array,
    sizes: Array,
) -> tuple[Array, Array]:
    begins = np.empty(len(sizes) + 1, np.int64)
    begins[0] = origin
    for i in range(len(sizes)):
        begins[i + 1] = _chunk_end(begins[i], sizes[i], records)
    framed = np.zeros(begins[-1] - origin, np.uint8)
    state = new_state()
    head = np.empty(_CHUNK_HEAD, np.uint8)
    for i in range(len(sizes)):
        begin, end = begins[i], begins[i + 1]
        store64(head, 8, sizes[i])
        store64(head, 16, highway_hash(state, data, starts[i], sizes[i]))
        store64(head, 24, records << 8 | kind)
        store64(head, 32, decoded_sizes[i])
        store64(head, 0, highway_hash(state, head, 8, _CHUNK_HEAD - 8))
        _insert(framed, origin, begin, head, 0, _CHUNK_HEAD)
        _insert(framed, origin, _after(begin, _CHUNK_HEAD), data, starts[i], sizes[i])
        for block in range(begin + -begin % BLOCK, end, BLOCK):
            store64(framed, block - origin + 8, block - begin)
            store64(framed, block - origin + 16, end - block)
            store64(framed, block - origin, highway_hash(state, framed, block - origin + 8, 16))
    return begins[:-1], framed
