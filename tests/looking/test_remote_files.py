import json
import shutil

import pytest

from hep_datasets import readers
from servers.web import WebServer
from support import command


@pytest.mark.parametrize(
    "name",
    [
        "root/uproot-HZZ.root",
        "parquet/alltypes_plain.parquet",
        "text/dimuon.csv",
        "avro/weather.avro",
    ],
)
def test_a_url_looks_like_the_local_file_and_keeps_its_secrets(shared, tmp_path, monkeypatch, name):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    local = shutil.copy(shared / "samples" / name, tmp_path)
    server = WebServer(tmp_path)
    server.login = "me:hidden"
    url = f"http://{server.login}@{server.host}/{name.partition('/')[2]}"
    try:
        for flags in (["--json"], ["--json", "--storage"]):
            far = command("inspect", url, *flags).stdout
            near = command("inspect", local, *flags).stdout
            assert json.loads(far) | {"path": ""} == json.loads(near) | {"path": ""}
            assert "hidden" not in far
        recipe = command("init", url).stdout
        assert server.host in recipe
        assert "hidden" not in recipe
    finally:
        readers.close_idle()
        server.stop()
