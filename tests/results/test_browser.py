"""report.html in headless Chromium. These skip where chromium or chromedriver is not on PATH."""

import os
import re
import shutil

import pytest

from evalstream.results.files import write_files
from evalstream.results.wording import printable

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)


@pytest.fixture(scope="module")
def browser():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("no chromium and chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


@pytest.fixture
def visit(browser, tmp_path):
    """Open a result's report. An error, or a request that the page's policy blocks, would be in the log."""

    def visit(result, width=1200):
        write_files(result, tmp_path)
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: browser.find_element("css selector", selector)

    yield visit
    assert browser.get_log("browser") == []


def texts(browser, selector):
    script = (
        "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.textContent)"
    )
    return browser.execute_script(script, selector)


def shops(browser):
    return [text.removeprefix("shop=") for text in texts(browser, "#slices td:first-child")]


def ranked(result, metric):
    return sorted((f"s{i}" for i in range(30)), key=lambda shop: result.value(metric, "new", {"shop": shop}))


@pytest.mark.parametrize("width", [360, 1200])
def test_it_opens_with_the_answer_and_fits_the_window(browser, visit, compared, width):
    assert visit(compared, width)("h1").text == "Gates: 1 failed, 29 passed"
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script("return [...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
    assert texts(browser, "#worse td:first-child") == ["shop=s7", "shop=s7"]


def test_slices_sort_by_number_and_by_name(browser, visit, compared):
    find = visit(compared)
    find("#slices th:nth-child(4) button").click()
    assert shops(browser) == ranked(compared, "auc")[:12]
    find("#slices th:nth-child(4) button").click()
    assert shops(browser) == ranked(compared, "auc")[::-1][:12]
    find("#slices th:nth-child(1) button").click()
    find("#slices .controls button").click()
    assert shops(browser) == [f"s{i}" for i in range(30)]


def test_slices_filter_by_name_in_every_metric(browser, visit, compared):
    find = visit(compared)
    find("#slices input").send_keys("S2")
    assert sorted(shops(browser)) == ["s2", *(f"s2{i}" for i in range(10))]
    find("#slices input").send_keys("9")
    find("#slices option:nth-child(2)").click()
    assert shops(browser) == ["s29"]
    assert (
        texts(browser, "#slices td:nth-child(4)")[0][:6] == f"{compared.value('log_loss', 'new', {'shop': 's29'}):.4f}"
    )


def test_undefined_values_sort_last_both_ways(browser, visit, on_cpu):
    data = {"y": [1, 1, 0, 1, 0, 1], "s": [0.1, 0.2, 0.1, 0.2, 0.2, 0.1], "shop": [*"aabbcc"]}
    find = visit(on_cpu(data, task="binary", label="y", prediction="s", slices=["shop"], metrics=["auc"]))
    for expected in ("cba", "bca"):
        find("#slices th:nth-child(3) button").click()
        assert shops(browser) == [*expected]


def test_examples_mark_the_words_that_differ(browser, visit, on_cpu):
    data = {"y": ["the cat sat on the mat"], "p": ["the hat sat the mat today"]}
    visit(on_cpu(data, task="text", label="y", prediction="p", samples={"worst": {"size": 1, "worst": True}}))
    assert texts(browser, ".examples del") == ["cat", "on"]
    assert texts(browser, ".examples ins") == ["hat", "today"]


@pytest.mark.parametrize("name", ["classes", "words"])
def test_hostile_text_stays_text(browser, visit, hostile, hostile_texts, name):
    find = visit(hostile[name], 360)
    shown = find("body").get_attribute("textContent")
    for text in hostile_texts:
        assert all(printable(word) in shown for word in text.split())
    assert not re.search("[\x1b\x07\u202e]", shown)
    assert browser.execute_script("return window.ran") is None
    count = "return document.querySelectorAll(arguments[0]).length"
    assert [browser.execute_script(count, s) for s in ("script", "h1", "img:not(figure img)", "main a")] == [1, 1, 0, 0]
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
