"""The two ways to name a shard.

infix    ds-train.tfrecord-00000-of-00004
suffix   ds-train-00000-of-00004.root
"""

import re

from tfds_adapters.errors import Error

TEMPLATES = {
    "infix": "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}",
    "suffix": "{DATASET}-{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}",
}
_FEWEST_DIGITS = 5
_SHARD_NAME = re.compile(
    r"""
    (?P<stem>.+?)
    (
        \.\w+ (?P<infix>-\d+-of-\d+)
        | (?P<suffix>-\d+-of-\d+) \.\w+
    )
    """,
    re.VERBOSE,
)


def template(naming: str) -> str:
    if naming not in TEMPLATES:
        raise Error(f"naming must be infix or suffix, not {naming!r}")
    return TEMPLATES[naming]


def shard_name(
    dataset: str, split: str, file_format: str, naming: str, index: int, count: int
) -> str:
    digits = max(_FEWEST_DIGITS, len(str(count)))
    position = f"{index:0{digits}}-of-{count:0{digits}}"
    return template(naming).format(
        DATASET=dataset, SPLIT=split, FILEFORMAT=file_format, SHARD_X_OF_Y=position
    )


def renamed(name: str, file_format: str, naming: str) -> str | None:
    """A shard's name in another format, or None if `name` follows neither naming.

    Only the place of the old format is looked at, so a dataset called `root_ds` fools nothing.
    """
    parts = _SHARD_NAME.fullmatch(name)
    if not parts:
        return None
    stem = parts["stem"]
    position = parts["infix"] or parts["suffix"]
    if naming == "infix":
        return f"{stem}.{file_format}{position}"
    return f"{stem}{position}.{file_format}"
