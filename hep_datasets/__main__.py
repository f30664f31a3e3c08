"""`python -m hep_datasets` is `hep-datasets`."""

import sys

from hep_datasets.cli import main

sys.exit(main())
