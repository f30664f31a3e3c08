"""The dataset's name and version in TFDS, which together with a config name make its folder."""

DATASET = "hep_events"
VERSION = "1.0.0"
