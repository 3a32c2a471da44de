"""The asv suite covers every operator, and its dashboard draws in a real browser."""

import re
import shutil
import threading
from importlib import import_module
from pathlib import Path

import pytest

import pyx_ops
from benchmarks.suite.tracking import Tracked
from tests.needs import need, need_module

FAMILIES = ["resize", "pool", "unpool", "sequence", "crop", "vote"]
SCRIPTS = Path(__file__).parent / "browser/node_modules"
GRAPHS = ["resize.Trilinear", "pool.MaxPool", "unpool.MaxUnpool", "sequence.ExpandAs", "crop.Crop"]


def tracked():
    for family in FAMILIES:
        import_module(f"benchmarks.suite.{family}")
    return Tracked.__subclasses__()


def test_every_operator_is_tracked():
    backwards = {name for name in pyx_ops.__all__ if name.endswith("_backward")}
    backwards.remove("trilinear_interp_backward")  # resize under other option names
    operators = backwards | {name.removesuffix("_backward") for name in backwards}
    operators |= {"resize_argmax", "resize_labels"}
    assert {suite.build(*suite.cases["small"]).function for suite in tracked()} == operators


def test_a_commit_that_lacks_a_function_skips_it(monkeypatch):
    suite = tracked()[0]
    monkeypatch.delattr(pyx_ops, suite.function)
    with pytest.raises(NotImplementedError):
        suite().setup("small", 1)


def serve_offline(route):
    """Answer the page's CDN requests from npm's copies, whose hashes differ."""
    url = route.request.url
    if not url.startswith("http://127.0.0.1"):
        name = url.rpartition("/")[2].replace("-3.3.1", "")
        copies = [*SCRIPTS.rglob(name), *SCRIPTS.rglob(name.replace(".min", ""))]
        route.fulfill(path=next(path for path in copies if "examples" not in path.parts))
    elif url.endswith("/"):
        page = re.sub(r' integrity="[^"]*"', "", route.fetch().text())
        route.fulfill(body=page, content_type="text/html")
    else:
        route.continue_()


@pytest.fixture(scope="module")
def page():
    need_module("asv")
    playwright = need_module("playwright.sync_api")
    chromium = need(shutil.which("chromium"), "chromium")
    need(SCRIPTS.is_dir(), "npm install --prefix tests/browser")
    with import_module("benchmarks.dashboard").published_site(0) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            with playwright.sync_playwright() as driver:
                browser = driver.chromium.launch(executable_path=chromium)
                page = browser.new_page(base_url=f"http://127.0.0.1:{server.server_port}")
                page.route("**/*", serve_offline)
                yield page
        finally:
            server.shutdown()


@pytest.mark.parametrize("graph", GRAPHS)
def test_an_operators_throughput_is_drawn_across_commits(page, graph, tmp_path):
    page.goto("/")
    page.click(f'#summarygrid-display a[href="#{graph}.track_throughput"]')
    page.wait_for_function("$('#main-graph').data('plot')?.getData().length == 8")
    lines = page.evaluate("$('#main-graph').data('plot').getData().map(line => line.data)")
    assert all(sum(bool(rate) for _, rate in line) >= 3 for line in lines)
    assert page.inner_text("#title") == f"{graph}.track_throughput"
    assert "GB/s" in page.evaluate("$('#main-graph').data('plot').getYAxes()[0].options.axisLabel")
    page.screenshot(path=tmp_path / "dashboard.png")


def test_no_throughput_is_listed_as_a_regression(page):
    regressions = page.request.get("/regressions.json").json()["regressions"]
    assert [name for name, *_ in regressions if "track_" in name] == []
