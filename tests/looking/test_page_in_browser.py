import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from support import build, command

pytestmark = pytest.mark.browser
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    assert program, "these tests need Chromium on PATH"
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def open_report(browser):
    """The page must raise no error, open no dialog and ask for nothing but itself."""
    page, trouble, address = (
        browser.new_page(offline=True),
        [],
        Path("report.html").absolute().as_uri(),
    )
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))

    def opened(builder, width=1280):
        assert command("report", builder.data_dir).returncode == 0
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(address)
        return page

    yield opened
    page.close()
    assert trouble == []


def drawn(card):
    card.scroll_into_view_if_needed()
    card.locator("path").first.wait_for()
    return card.locator("path")


@pytest.mark.parametrize("width", [1280, 360])
def test_the_demo_is_drawn_and_fits(open_report, width):
    page = open_report(build(), width)
    assert page.locator("h2").first.inner_text() == "Findings"
    assert page.locator("#legend span").all_inner_texts() == ["background", "signal"]
    for card in page.locator("#features article").all():
        assert drawn(card).count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for switch in ("#log", "#normalise"):
        before = drawn(card).first.get_attribute("d")
        page.click(switch)
        card.locator(f'path[d="{before}"]').first.wait_for(state="detached")
    drawn(page.locator("#lengths article").first)
    assert "truncated after 8" in page.locator("#lengths svg").first.text_content()


def test_all_of_nanoaod_is_small_and_searchable(open_report, shared):
    path = shared / "samples/root/nanoAOD_2015_CMS_Open_Data_ttbar.root"
    page, names = (
        open_report(build({"files": str(path), "identifiers": []})),
        uproot.open(path)["Events"].keys(),
    )
    assert Path("report.html").stat().st_size < 10_000_000
    assert page.locator("#matches").inner_text() == "947 of 947"
    page.fill("#search", "tau_*ISO")
    shown = page.locator("#features article:visible")
    expected = {name for name in names if "iso" in name.lower().partition("tau_")[2]}
    assert {title.split()[0] for title in shown.locator("h3").all_inner_texts()} == expected
    page.fill("#search", "PV_npvsGood")
    assert drawn(shown).count() == 2

    page.click('[data-kind="constant"] summary')
    page.locator('[data-kind="constant"] a').last.click()
    assert "constant" in page.locator("article:target .badge").inner_text()


def test_markup_in_names_stays_text(open_report):
    branch, word = '</script><img src=x onerror="alert(1)">\x1b[31m', "</script><b>"
    classes = ["<script>alert(2)</script>", "{{ 7 * 7 }} &amp; <i>"]
    pq.write_table(
        pa.table({branch: np.ones(60), "text": [word] * 60, "y": classes * 30}), "odd.parquet"
    )
    inputs = {"g": {"vector": [branch, "text"]}}
    page = open_report(build({"files": "odd.parquet", "label": "y", "inputs": inputs}), 360)
    assert page.locator("#legend > span").all_inner_texts() == classes
    assert page.locator("#findings a").first.inner_text() == branch.replace("\x1b", r"\x1b")
    drawn(page.locator("#f1"))
    assert word in page.locator("#f1 svg").first.text_content()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("width", [1280, 360])
def test_targets_have_one_plot_with_their_classes_named(open_report, width):
    classes = ["<img>", "b", "c", "d", "e", "f"]
    columns = {"stamp": 2**45 + np.arange(60) % 3, "word": classes * 10, "x": np.arange(60.0)}
    pq.write_table(pa.table(columns), "t.parquet")
    recipe = {
        "files": "t.parquet",
        "inputs": {"g": {"vector": ["stamp"], "dtype": "int64"}},
        "targets": {"kind": {"value": "word", "classes": classes}, "size": "x"},
    }
    page = open_report(build(recipe), width)
    cards = page.locator("#targets article")
    assert cards.locator(".badge.target").all_inner_texts() == ["target", "target"]
    assert [drawn(card).count() for card in cards.all()] == [1, 1]
    assert cards.first.locator("svg text").all_text_contents()[-6:] == classes
    drawn(page.locator("#f0"))
    assert str(2**45 + 2) in page.locator("#f0 svg").first.text_content()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.fill("#search", "target kind")
    assert page.locator("article:visible").count() == 1
    page.fill("#search", "stamp")
    assert page.locator("#targets").is_hidden()
