"""Random access and bulk writing for a third party's `FileAdapter`, built on the methods TFDS requires."""

from collections.abc import Iterable
from typing import Any, ClassVar

from tfds_adapters.encoding.layout import Layout
from tfds_adapters.encoding.records import Records
from tfds_adapters.formats.shard import BlockShard, Shard


class _ForeignShard(BlockShard):
    """The whole file is one block."""

    adapter: ClassVar[Any]

    def __init__(self, path: str, record_size: int | None = None) -> None:
        super().__init__(path)
        self.set_block_lengths([self.adapter.num_examples(path)])

    def decode(self, block: int, columns: Layout | None) -> Records:
        if hasattr(self.adapter, "read_records"):
            return Records.of_list(list(self.adapter.read_records(self.path)))
        return Records.of_list(list(self.adapter.make_tf_data(self.path).as_numpy_iterator()))

    @classmethod
    def write_blocks(cls, path: str, blocks: Iterable[Records]) -> None:
        cls.adapter.write_examples(
            path, enumerate(record for block in blocks for record in block.to_list())
        )


def shard_class_for(adapter: Any) -> type[Shard]:
    naming = "infix" if adapter.SUFFIX_BEFORE_SHARD_SPEC else "suffix"
    members = {"adapter": adapter, "name": adapter.FILE_SUFFIX, "naming": naming}
    return type(f"{adapter.__name__}Shard", (_ForeignShard,), members)
