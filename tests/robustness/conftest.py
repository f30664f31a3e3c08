import pytest

from support import toy_events, write_root


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """A recipe file whose build has several tasks in each pass, and a second look."""
    folder = tmp_path_factory.mktemp("inputs")
    for index in range(4):
        write_root(folder / f"{index}.root", toy_events(4000, index, 4000 * index), cluster=1000)
    (folder / "sturdy.yaml").write_text("""
samples:
  a: {files: "[01].root", label: a, cross_section: 2}
  b: {files: "[23].root", label: b}
select: nJet > 0
balance: true
inputs:
  jets: {objects: [log(Jet_pt), Jet_eta], length: p95, scale: standard}
  event: {vector: [MET_pt, Muon_pt], scale: robust}
splits: {train: 0.7, test: 0.3}
""")
    return folder / "sturdy.yaml"
