"""Checksums of decoded values, kept inside Parquet and ROOT shards.

Parquet's own checksums leave out its page headers and footer, and uproot checks none of an RNTuple's pages.
"""

from dataclasses import dataclass, field

import msgspec
import numpy as np
import xxhash

from tfds_adapters.encoding.layout import Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.errors import Error
from tfds_adapters.formats.shard import Block
from tfds_adapters.native.arrays import Array

KEY = "tfds_adapters"
RECORDS_FIELD = "data"
"""The one column of a shard that holds serialised records. Stock TFDS uses this name in Parquet."""


@dataclass
class Digests:
    columns: Layout | None
    blocks: list[dict[str, str]] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str | bytes) -> "Digests":
        return msgspec.json.decode(text, type=cls)

    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    def add(self, block: Block) -> None:
        self.blocks.append(_digests(block))

    def check(self, index: int, block: Block) -> None:
        for name, digest in _digests(block).items():
            if self.blocks[index].get(name) != digest:
                raise Error(f"damaged: column {name} fails its checksum in block {index}")


def _digests(block: Block) -> dict[str, str]:
    if isinstance(block, Records):
        return {RECORDS_FIELD: _digest(block.sizes) + _digest(block.data)}
    return {name: _digest(values) for name, values in block.items()}


def _digest(values: Array) -> str:
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
