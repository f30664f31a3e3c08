"""What URLs show of themselves, which are refused, and how ranges become requests."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import hep_datasets
from hep_datasets.recipe.files import input_files
from hep_datasets.recipe.loading import load_recipe
from hep_datasets.storage.location import Location, redacted
from hep_datasets.storage.remote import ranges
from hep_datasets.storage.remote.store import Entry
from hep_datasets.storage.remote.url import Url
from support import build, command


def location(url):
    return Location.of(Url.parse(url), Entry(10, "stamp"))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:hush@host/a.root", "https://host/a.root"),
        ("https://hush@host:8443/a@b.root", "https://host:8443/a@b.root"),
        ("https://me:hu@sh@[::1]:8443/a.root", "https://[::1]:8443/a.root"),
        ("s3://KEY:hu/sh+hush@bucket/a.root", "s3://bucket/a.root"),
        ("s3://KEY:12/hush@bucket/a.root", "s3://bucket/a.root"),
        ("https://me:hush hush@host/a.root", "https://host/a.root"),
        ("https://me:hu?sh@host/a.root", "https://host/a.root"),
        (
            "https://host/my file.root?X-Amz-Signature=hush&X-Amz-Expires=9",
            "https://host/my file.root",
        ),
        ("https://host/a.root#hush", "https://host/a.root"),
        ("root://host//store/?.root?authz=Bearer%20hush", "root://host//store/?.root"),
        ("webhdfs://host:9870/a.root?delegation=hush", "webhdfs://host:9870/a.root"),
        ("root://host//store/a?.root", "root://host//store/a?.root"),
    ],
)
def test_a_url_is_shown_without_its_credentials(url, shown):
    assert location(url).path == repr(location(url)) == repr(location(url).url) == shown
    assert redacted(url) == shown
    assert (
        redacted(f"cannot read '{url}': tell me@host. Why?")
        == f"cannot read '{shown}': tell me@host. Why?"
    )
    assert pickle.loads(pickle.dumps(location(url))).url.whole == Url.parse(url).whole


def test_an_unknown_query_is_hidden_and_still_tells_files_apart():
    places = [
        location(f"https://host/get{query}")
        for query in ("", "?id=hush1", "?id=hush2", "?token=hush1")
    ]
    assert len({place.path for place in places}) == len({place.identity for place in places}) == 4
    assert "hush" not in repr(places)
    assert [redacted(place.path) for place in places] == [place.path for place in places]
    assert location("https://host/get?id=hush1&access_token=new").path == places[1].path


def test_two_spellings_of_one_file_share_an_identity():
    assert (
        location("root://Host//store//a.root").identity
        == location("root://me@host//store/a.root").identity
    )
    assert location("s3://bucket/a//b").identity != location("s3://bucket/a/b").identity


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (
            "htps://me:hush@127.0.0.1/a.root",
            r"htps://127.0.0.1/a.root: unknown scheme.*Did you mean 'https'",
        ),
        ("memory://a.root", "unknown scheme"),
        ("simplecache::http://me:hush@127.0.0.1/a.root", "chained"),
        ("zip://a.root::http://127.0.0.1/a.zip?key=hush", "chained"),
        ("http:///a.root", "names no server"),
        ("http://127.0.0.1:hush/a.root", "the port must be a number"),
    ],
)
def test_other_urls_are_refused_even_where_bad_files_are_skipped(url, message):
    with pytest.raises(hep_datasets.Error, match=message) as caught:
        input_files(load_recipe({"files": url, "on_bad_file": "skip"}), Path())
    assert "hush" not in str(caught.value)


def test_an_error_through_tfds_shows_no_credentials():
    with pytest.raises(hep_datasets.Error, match="unknown scheme") as caught:
        build(files="htps://me:hush@127.0.0.1/a.root?token=hush")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("scheme", "extra", "module"),
    [
        ("https", "http", "aiohttp"),
        ("s3", "s3", "s3fs"),
        ("root", "xrootd", "fsspec_xrootd"),
        ("hdfs", "hdfs", "hdfs_native.fsspec"),
        ("webhdfs", "webhdfs", "fsspec.implementations.webhdfs"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, scheme, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"hep_datasets.storage.remote.{extra}", raising=False)
    done = command("build", f"{scheme}://127.0.0.1:9/a.root")
    assert done.returncode == 1
    assert f"{scheme}://127.0.0.1:9/a.root: {scheme}:// needs the '{extra}' extra" in done.stderr
    assert f'pip install ".[{extra}]"' in done.stderr


@pytest.mark.parametrize("vectored", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_requests_cover_the_ranges_with_little_extra(seed, vectored):
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 30_000_000, 700).tolist()
    wanted = [(start, start + int(rng.integers(20_000))) for start in starts] + [
        (5_000_000, 14_000_000)
    ]
    needed, fetched = np.zeros((2, 30_020_000), "u1")
    for start, stop in wanted:
        needed[start:stop] = 1
    for request in ranges.requests(ranges.joined(wanted, vectored=vectored), vectored=vectored):
        assert len(request) < (1024 if vectored else 2)
        for start, stop in request:
            assert 0 < stop - start <= ranges.PIECE
            fetched[start:stop] += 1
    assert fetched.max() == 1
    assert (fetched >= needed).all()
    assert np.count_nonzero(fetched) <= np.count_nonzero(needed) * (1 if vectored else 1.11)
