"""`specs.json`."""

import json
import os
from pathlib import Path

from hep_datasets.basics import documents
from hep_datasets.basics.errors import reading
from hep_datasets.schema import mlaas4hep
from hep_datasets.schema.specs import SpecsData

FILE_NAME = "specs.json"


def read_specs(path: str | os.PathLike[str]) -> SpecsData:
    """From a specs file, ours or MLaaS4HEP's, or from the folder of a dataset."""
    file = Path(path).expanduser()
    if file.is_dir():
        file = file / FILE_NAME
    documents.check_stored(file)
    with reading(file, "not a valid specs file"):
        document = json.loads(file.read_bytes())
        if "jdim" in document:
            specs = mlaas4hep.from_document(document)
        else:
            specs = documents.from_builtins(document, SpecsData)
        specs.check()
    return specs


def write_specs(specs: SpecsData, path: str | os.PathLike[str]) -> None:
    Path(path).write_text(documents.to_json(specs))
