import contextlib
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from hep_datasets import readers
from servers import samples
from servers.daemons import S3, Hdfs, XRootD
from servers.web import WebServer


@pytest.fixture(scope="session")
def local(tmp_path_factory):
    """The files that every server holds under /store."""
    folder = tmp_path_factory.mktemp("local") / "store"
    names = samples.write_parts(folder)
    samples.write_tables(folder)
    samples.write_wide(folder / "wide.tree")
    (folder / "files.txt").write_text(f"{names[0]}\nb*.root\n{names[2]}\n")
    (folder / "cut.tree").write_bytes((folder / "a.root").read_bytes()[:20_000])
    return folder


@pytest.fixture(scope="session")
def servers(local):
    if "HEP_DATASETS_TOOLS" not in os.environ or _has_routes():
        pytest.fail("these tests need a network of their own; run them with make test-servers")
    tools = Path(os.environ["HEP_DATASETS_TOOLS"])
    with contextlib.ExitStack() as stack:
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        for name in [
            name
            for name in os.environ
            if name.lower().endswith("_proxy") or name.startswith("AWS_")
        ]:
            environment.delenv(name)
        aws = {"ENDPOINT_URL": S3.endpoint, "ACCESS_KEY_ID": S3.key, "SECRET_ACCESS_KEY": S3.secret}
        aws |= {
            "EC2_METADATA_DISABLED": "true",
            "SHARED_CREDENTIALS_FILE": os.devnull,
            "CONFIG_FILE": os.devnull,
        }
        for name, value in aws.items():
            environment.setenv(f"AWS_{name}", value)

        def started(kind):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            folder.chmod(0o755)  # XRootD does not run as root
            server = kind(tools, folder)
            for daemon in server.daemons:
                stack.callback(daemon.start().stop)
            return server

        s3, xrootd, hdfs = map(started, (S3, XRootD, Hdfs))
        for server in (xrootd, hdfs, s3):
            for daemon in server.daemons:
                daemon.wait()
            for path in filter(Path.is_file, local.rglob("*")):
                server.put(str(path.relative_to(local.parent)), path)
        web = WebServer(local.parent)
        stack.callback(web.stop)
        stack.callback(readers.close_idle)
        urls = {
            "root": xrootd.url,
            "hdfs": hdfs.url,
            "webhdfs": hdfs.web_url,
            "s3": s3.url,
            "http": web.url,
        }
        yield SimpleNamespace(root=xrootd, hdfs=hdfs, webhdfs=hdfs, s3=s3, urls=urls)


def _has_routes():
    """A new network namespace has none."""
    return len(Path("/proc/net/route").read_text().splitlines()) > 1
