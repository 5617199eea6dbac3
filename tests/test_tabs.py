"""Reloading, closing and sharing the app, and who may reach what through it."""

import asyncio
import gc
import time
import tracemalloc
import urllib.error
import urllib.request

import numpy as np
import psutil
import pytest
from browser import Tab, chromium, eventually, running_app
from tornado.httpclient import HTTPClientError, HTTPRequest
from tornado.websocket import websocket_connect

from neurolocus.app.cli import main
from neurolocus.app.history import RESULTS_KEPT
from neurolocus.app.opening import open_demo
from neurolocus.app.state import Workspace
from neurolocus.inference import JointSettings, fit_joint
from neurolocus.inference.joint.result import JointResult

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def url(home):
    with running_app("--data", home, cwd=home) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def probabilities(tab):
    tab.settle()
    return tab.data("slices_values", "value")


def is_idle(process):
    before = sum(process.cpu_times()[:2])
    time.sleep(0.5)
    return sum(process.cpu_times()[:2]) - before < 0.05


def test_tabs_keep_their_own_work_through_reloads_and_closing(browser, url, demo):
    first, second = Tab(browser, f"{url}&tab=new"), Tab(browser, f"{url}&tab=new")
    usual = probabilities(first)
    first.slide("Pull of neighbours", 0.5)
    first.page.get_by_text("5 selected").wait_for()
    tuned = probabilities(first)
    first.page.get_by_role("button", name="Pin this run").click()
    first.page.get_by_text("Pinned: run 2").wait_for()
    assert probabilities(second) == usual != tuned

    first.page.reload()
    assert probabilities(first) == tuned
    first.page.get_by_text("Pinned: run 2").wait_for()
    first.page.get_by_role("button", name="Voxel maps").click()
    first.page.get_by_text("2 region calls").wait_for()
    first.slide("False discovery rate", 1)
    first.page.get_by_text("rate of 25%").wait_for()
    assert not first.problems
    first.page.goto("about:blank")
    again = Tab(browser, url)
    again.page.get_by_text("rate of 25%").wait_for()
    again.page.get_by_role("button", name="Model", exact=True).click()
    assert probabilities(again) == tuned

    # Two hundred moves, each released, as fast as the page sends them.
    second.page.get_by_role("slider", name="Pull of neighbours").evaluate(
        """async (input) => {
            for (let move = 1; move <= 200; move++) {
                input.value = move === 200 ? 1.5 : (move % 29) / 20
                for (const name of ["input", "change"]) input.dispatchEvent(new Event(name))
                await new Promise((done) => setTimeout(done, 5))
            }
        }"""
    )
    last = fit_joint(demo, JointSettings(f=1.5)).regions["pip"]
    eventually(lambda: probabilities(second), lambda shown: np.allclose(shown, last))
    assert probabilities(again) == tuned and not again.problems + second.problems

    (server,) = (p for p in psutil.Process().children() if "neurolocus.app" in p.cmdline())
    second.page.get_by_role("button", name="Validate").click()
    second.page.locator("#validate").get_by_role("textbox", name="Permutations").fill("9999")
    second.page.locator("#validate").get_by_role("button", name="Run checks").click()
    eventually(lambda: is_idle(server), lambda idle: not idle)
    for tab in (second, again):
        tab.page.close()
    eventually(lambda: is_idle(server), bool)


def test_two_hundred_moves_end_on_the_last_and_hold_no_more_memory():
    workspace, held = Workspace(open_demo()), []
    tracemalloc.start()
    for lap in range(2):
        for move in range(100):
            workspace.tune(f=(100 * lap + move + 1) / 200)
            workspace.poll(unfinished=True)
            # Some fits finish, so that the history fills up.
            while move % 7 == 1 and workspace.progress:
                time.sleep(0.01)
                workspace.poll(unfinished=False)
        eventually(
            lambda: workspace.poll(unfinished=False) or workspace.busy, lambda busy: not busy
        )
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    results = [r for r in gc.get_objects() if type(r) is JointResult and r.data is workspace.data]
    assert workspace.result.settings.f == 1 and len(results) <= RESULTS_KEPT + 1
    assert held[1] < 1.15 * held[0]


def test_it_answers_only_its_own_pages_with_the_token(url):
    address = url.partition("/?")[0]
    assert address.startswith("http://127.0.0.1:")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    paths = ("/", "/?token=guess", "/launch?code=guess", "/autoload.js?bokeh-autoload-element=1")
    requests = [
        urllib.request.Request(address + path) for path in (*paths, "/styles/../__init__.py")
    ]
    foreign = ({"Origin": "http://other.example"}, {"Host": "other.example"})
    for request in requests + [urllib.request.Request(url, headers=h) for h in foreign]:
        with pytest.raises(urllib.error.HTTPError, match="403"):
            opener.open(request)
    assert opener.open(url).status == 200


def test_a_socket_from_another_origin_is_refused(tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    async def connect(address):
        await websocket_connect(HTTPRequest(address, headers={"Origin": "http://other.example"}))

    with (
        running_app(cwd=tmp_path) as url,
        ThreadPoolExecutor(1) as apart,
        pytest.raises(HTTPClientError, match="403"),
    ):
        apart.submit(
            asyncio.run, connect(url.partition("/?")[0].replace("http", "ws") + "/ws")
        ).result()


def test_a_path_outside_the_data_folder_is_refused(browser, url, home, tmp_path):
    assert main(["demo", str(tmp_path / "private")]) == 0
    (home / "link").symlink_to(tmp_path / "private")
    tab = Tab(browser, f"{url}&tab=new")
    page, status = tab.page, tab.page.locator("#study .verdict span")
    page.get_by_role("button", name="Study", exact=True).click()
    for typed in (tmp_path / "private", home / "link", home / ".." / tmp_path.name):
        page.get_by_label("Folder on this computer").fill(str(typed))
        page.locator("#study").get_by_role("button", name="Open folder").click()
        status.filter(has_text=f"{typed} is outside the data folders").wait_for()
    config = (tmp_path / "private" / "study.toml").read_text()
    config = config.replace('"features.csv"', f'"{tmp_path / "private" / "features.csv"}"')
    upload = {"name": "study.toml", "mimeType": "text/plain", "buffer": config.encode()}
    page.locator("#study input[type=file]").set_input_files(upload)
    status.filter(has_text="features.csv is outside the data folders").wait_for()
    assert not tab.problems
    page.close()
