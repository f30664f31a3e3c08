"""Every change to TFDS's private parts. `tests/adapters/test_patch.py` fails when those parts move.

Imports wait until they are needed, because this runs in every program that imports TFDS after this package.
"""

import contextlib
import contextvars
import re
from collections.abc import Callable, Iterator
from typing import Any

import wrapt
from etils import epath
from tensorflow_datasets.core import dataset_builder, file_adapters, reader
from tensorflow_datasets.core.utils import py_utils, tqdm_utils

from tfds_adapters import formats
from tfds_adapters.errors import Error
from tfds_adapters.formats import naming

_NAMING = contextvars.ContextVar[str | None]("naming", default=None)


def register(adapter: Any) -> Any:
    """Adds a `FileAdapter` subclass as the format named by its `FILE_SUFFIX`. Works as a class decorator."""
    from tfds_adapters.bridge import adapters, foreign

    if not (isinstance(adapter, type) and issubclass(adapter, file_adapters.FileAdapter)):
        raise Error(f"{adapter!r} is not a subclass of TFDS's FileAdapter")
    name = getattr(adapter, "FILE_SUFFIX", None)
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise Error(f"{adapter.__name__}.FILE_SUFFIX must be a lower-case word, not {name!r}")
    if not issubclass(adapter, adapters.Adapter):
        formats.REGISTERED[name] = foreign.shard_class_for(adapter)
    elif name not in formats.BUILT_IN:
        raise Error(
            f"{adapter.__name__} renames a built-in format; derive it from TFDS's FileAdapter"
        )
    add_format(adapter)
    return adapter


@contextlib.contextmanager
def shard_naming(style: str) -> Iterator[None]:
    """Makes datasets that are prepared inside the `with` block use "infix" or "suffix" names."""
    naming.template(style)
    token = _NAMING.set(style)
    try:
        yield
    finally:
        _NAMING.reset(token)


def add_format(adapter: Any) -> None:
    name, enum = adapter.FILE_SUFFIX, file_adapters.FileFormat
    if name not in enum._value2member_map_:
        member = object.__new__(enum)
        member._name_, member._value_, member._sort_order_ = name.upper(), name, len(enum)
        setattr(enum, member.name, member)
        enum._member_names_.append(member.name)
        enum._member_map_[member.name] = enum._value2member_map_[name] = member
    for flag in ("SUPPORTS_RANDOM_ACCESS", "SUPPORTS_TF_DATA"):
        setattr(adapter, flag, True)
    file_adapters.ADAPTER_FOR_FORMAT[enum(name)] = adapter
    file_adapters._FILE_SUFFIX_TO_FORMAT[name] = enum(name)


def install() -> None:
    builder = dataset_builder.DatasetBuilder
    wrapt.wrap_function_wrapper(builder, "_get_filename_template", _filename_template)
    wrapt.wrap_function_wrapper(builder, "as_data_source", _as_data_source)
    wrapt.wrap_function_wrapper(builder, "_build_single_dataset", _single_dataset)
    wrapt.wrap_function_wrapper(reader, "_get_dataset_from_filename", _shard_dataset)
    wrapt.wrap_function_wrapper(file_adapters, "convert_path_to_file_format", _converted_path)


def _default_naming(file_format: Any) -> str:
    return (
        "infix"
        if file_adapters.ADAPTER_FOR_FORMAT[file_format].SUFFIX_BEFORE_SHARD_SPEC
        else "suffix"
    )


def _filename_template(stock: Callable[..., Any], builder: Any, args: Any, kwargs: Any) -> Any:
    style = _NAMING.get() or _default_naming(builder.info.file_format)
    return stock(*args, **kwargs).replace(template=naming.template(style))


def _converted_path(stock: Callable[..., Any], _: None, args: Any, kwargs: Any) -> Any:
    def converted(path: Any, file_format: Any) -> Any:
        path = epath.Path(path)
        if file_format.file_suffix in re.findall(r"\.(\w+)(?:-\d+-of-\d+)?$", path.name):
            return path
        name = naming.renamed(path.name, file_format.file_suffix, _default_naming(file_format))
        return path.parent / name if name else stock(path, file_format)

    return converted(*args, **kwargs)


def _as_data_source(stock: Callable[..., Any], builder: Any, args: Any, kwargs: Any) -> Any:
    from tfds_adapters.bridge import sources

    if (
        "://" in builder.data_dir
        and builder.info.file_format == file_adapters.FileFormat.ARRAY_RECORD
    ):
        return stock(
            *args, **kwargs
        )  # it reads ranges from a bucket, where ours would fetch whole shards
    return sources.data_sources(builder, *args, **kwargs)


def _single_dataset(stock: Callable[..., Any], builder: Any, args: Any, kwargs: Any) -> Any:
    from tfds_adapters.bridge.column_data import column_dataset
    from tfds_adapters.reading.manifest import manifest_in

    manifest = manifest_in(builder.data_path)
    if not manifest:
        return stock(*args, **kwargs)
    (split,) = args
    cache = builder._should_cache_ds(split, kwargs["shuffle_files"], kwargs["read_config"])
    return column_dataset(builder.info, manifest.columns, split, cache=cache, **kwargs)


def _shard_dataset(stock: Callable[..., Any], _: None, args: Any, kwargs: Any) -> Any:
    from tfds_adapters.bridge import tf_data

    (instruction,) = args
    native = kwargs["file_format"] == file_adapters.FileFormat.TFRECORD
    return tf_data.counted(
        stock(*args, **kwargs), instruction.take, instruction.filepath, anonymous_errors=native
    )


def filter_error_prefixes(clean: Callable[[str], str]) -> None:
    """`tfds.builder` puts its arguments in front of any error. This passes that text through `clean` first."""

    def cleaned(stock: Callable[..., Any], _: None, args: Any, kwargs: Any) -> Any:
        return stock(
            *args,
            **{key: clean(text) if isinstance(text, str) else text for key, text in kwargs.items()},
        )

    wrapt.wrap_function_wrapper(py_utils, "try_reraise", cleaned)


def shows_progress() -> bool:
    """False after `tfds.disable_progress_bar()`."""
    return bool(tqdm_utils._active)
