"""Example recipes. `demo.yaml` is what `hep_events` builds when it is given nothing."""
