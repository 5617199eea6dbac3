"""Launch the real command and drive it in Chromium, for tests and benchmarks."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from get_chromium import installed_chromium
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
# Bokeh keeps replaced models for a while, so a name means the newest that has it.
NAMED = """window.named = (name) =>
    [...(window.Bokeh?.documents[0]?.all_models ?? [])].findLast((model) => model.name === name)"""
SETTLED = (
    """() => ["views", "details", "heldOut"].every((f) => document.body.dataset[f] === "fresh")"""
)


@contextmanager
def running_app(*arguments, **options):
    """Yields the address that the app prints. Fails if the server logged a traceback."""
    command = [sys.executable, "-m", "neurolocus.app", "app", *map(str, arguments), "--no-browser"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, **options) as process:
        try:
            url = process.stdout.readline().strip()
            if url:
                yield url
        finally:
            process.terminate()
            log = process.communicate()[1]
            assert url, log
            assert "Traceback" not in log and "Error" not in log, log


def eventually(read, holds):
    """What `read` gives once it `holds`: the parts of one update reach a page one by one."""
    deadline = time.monotonic() + 60
    while not holds(value := read()):
        assert time.monotonic() < deadline, value
        time.sleep(0.05)
    return value


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed_chromium(), args=QUIET)
        yield browser
        browser.close()


class Tab:
    """A page that records script errors, failed requests and requests to anywhere else."""

    def __init__(self, browser, url, **options):
        self.page = browser.new_page(**{"viewport": {"width": 1366, "height": 768}} | options)
        self.page.set_default_timeout(90_000)
        self.problems, self._host = [], urlsplit(url).netloc
        self.page.on(
            "pageerror", lambda error: self.problems.append(f"{error} {error.stack[:300]}")
        )
        self.page.on("console", lambda m: m.type == "error" and self.problems.append(m.text))
        self.page.on("request", lambda request: self._check(request.url))
        self.page.on("websocket", lambda socket: self._check(socket.url))
        self.page.add_init_script(NAMED)
        self.page.goto(url)

    def _check(self, url):
        if not url.startswith(("blob:", "data:")) and urlsplit(url).netloc != self._host:
            self.problems.append(f"outside request: {url}")

    def settle(self, verdict="Converged."):
        self.page.locator("#model .verdict b", has_text=verdict).wait_for()
        self.page.wait_for_function(SETTLED)

    def data(self, source, column):
        # As one string: Playwright takes seconds to carry an image number by number.
        script = """([source, column]) => JSON.stringify(Array.from(
            named(source).data[column],
            (cell) => (typeof cell === "object" ? Array.from(cell) : cell)))"""
        return json.loads(self.page.evaluate(script, [source, column]))

    def link(self, field):
        return self.page.evaluate("(f) => named('link')[f]", field)

    def slide(self, label, share):
        """Press and release a slider at a share of its length."""
        slider = self.page.get_by_role("slider", name=label)
        width = slider.bounding_box()["width"]
        slider.click(position={"x": 8 + share * (width - 16), "y": 11})

    def point(self, figure, x, y):
        """Where a figure's data coordinates are on the screen."""
        script = """([name, x, y]) => {
            const view = Bokeh.index.find_one(named(name))
            view.el.scrollIntoView({block: "nearest"})
            const box = view.el.getBoundingClientRect()
            return [box.x + view.frame.x_scale.compute(x), box.y + view.frame.y_scale.compute(y)]
        }"""
        return self.page.evaluate(script, [f"{figure}_figure", x, y])
