"""`inspect --storage`: choosing the view that fits a file or a dataset."""

from pathlib import Path

from hep_datasets.basics import documents
from hep_datasets.basics.errors import reading
from hep_datasets.inspection.files import File
from hep_datasets.inspection.storage import Storage, joined
from hep_datasets.inspection.storage_records import record_format, record_storage
from hep_datasets.inspection.storage_root import root_storage
from hep_datasets.inspection.storage_tables import avro_storage, parquet_storage, text_storage
from hep_datasets.storage.location import Location, locate
from hep_datasets.storage.stream import open_stream
from tfds_adapters.reading import manifest


def file_storage(location: Location, tree: str | None = None) -> Storage:
    if records := record_format(location.name):
        with reading(location):
            return record_storage(location, records)
    file = File.at(location, tree)
    tree = file.main_tree()
    described = file.describe(None) if file.format in ("csv", "json") else None
    with reading(location), open_stream(location) as stream:
        if described:
            return text_storage(stream, file.format, described)
        if tree:
            return root_storage(stream, tree)
        return parquet_storage(stream) if file.format == "parquet" else avro_storage(stream)


def dataset_storage(directory: Path) -> Storage:
    names = documents.load(directory / manifest.FILE_NAME, manifest.Manifest).checksums
    return joined(
        directory.parent.name, [file_storage(locate(str(directory / name))) for name in names]
    )
