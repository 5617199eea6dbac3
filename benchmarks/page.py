"""Time the pages in Chromium, from the user's action to the repainted canvas."""

import os
import tempfile
import time
from pathlib import Path

from tenfold import write_joint, write_maps
from timing import report

from browser import Tab, chromium, running_app  # isort: skip

VIEWS = {
    "slices": "slices_values",
    "network": "network_nodes",
    "traces": "trace_lines",
    "classification": "classified",
}
# Resolves with each figure's first repaint after its source changes, and the final verdict.
RELEASE = """async ([input, value, views]) => {
    const next = (signal) => new Promise((done) => {
        const once = () => (signal.disconnect(once), done(performance.now()))
        signal.connect(once)
    })
    const painted = Object.entries(views).map(async ([figure, source]) => {
        await next(named(source).properties.data.change)
        return await next(Bokeh.index.find_one(named(`${figure}_figure`)).repainted)
    })
    input.value = value
    const start = performance.now()
    for (const type of ["input", "change"]) input.dispatchEvent(new Event(type))
    await painted[0]
    const verdict = window.verdict
    while (!verdict.textContent.startsWith("Converged")) await new Promise(requestAnimationFrame)
    await new Promise(requestAnimationFrame)
    const converged = performance.now()
    return [...(await Promise.all(painted)), converged].map((time) => (time - start) / 1000)
}"""
WATCH_SLICES = """() => {
    const view = Bokeh.index.find_one(named("slices_figure"))
    window.response = new Promise((done) => {
        let start = null
        for (const type of ["keydown", "pointerup"]) {
            const note = (event) => (start ??= event.timeStamp)
            addEventListener(type, note, {capture: true, once: true})
        }
        view.repainted.connect(() => start && done((performance.now() - start) / 1000))
    })
}"""
BRAIN = """() => named("slices_values")?.data.value.length
    && named("slices_images").data.image.length"""


def time_launch(browser: object) -> float:
    started = time.perf_counter()
    with running_app() as url:
        page = Tab(browser, url).page
        page.wait_for_function(BRAIN)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        elapsed = time.perf_counter() - started
        page.close()
    return elapsed


def time_first_launch(browser: object) -> None:
    """With nothing compiled yet, as after installing."""
    with tempfile.TemporaryDirectory() as empty:
        started = time.perf_counter()
        with running_app(env=os.environ | {"NUMBA_CACHE_DIR": empty}) as url:
            page = Tab(browser, url).page
            page.get_by_text("Compiling the sampler").wait_for()
            report("First launch, until the page says why", [time.perf_counter() - started])
            page.wait_for_function(BRAIN)
            report("First launch to first brain", [time.perf_counter() - started], 20)
            page.close()


def time_large_pages(browser: object) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_joint(Path(name) / "large")
        print("With 2,100 people, 1,000 regions and 810 SNPs:")
        started = time.perf_counter()
        with running_app(Path(name) / "large") as url:
            tab = Tab(browser, url)
            tab.page.wait_for_function(BRAIN)
            report("Launch to first brain", [time.perf_counter() - started])
            tab.settle()
            time_slices(tab)
            card = tab.page.get_by_role("region", name="Regions", exact=True)
            steps = [("Next page", card.get_by_text("61–120"))] + [
                (name, tab.page.locator(f"#{name.lower()} {part}").first)
                for name, part in (
                    ("Study", "tbody tr"),
                    ("Validate", "input"),
                    ("Present", "svg"),
                )
            ]
            for button, sign in steps:
                started = time.perf_counter()
                tab.page.get_by_role("button", name=button, exact=True).first.click()
                sign.wait_for()
                report(f"Click on {button}", [time.perf_counter() - started])
            tab.page.close()


def time_map_pages(browser: object) -> None:
    moves = {
        "voxelwise": ("voxels", [("False discovery rate", 1, "rate of 25%")]),
        "multilevel": ("activation", [
            ("With probability", 1, "0.999"), ("Effect larger than", 0.3, "below −"),
            ("Subjects added", 0.5, "First"),
        ]),
    }  # fmt: skip
    with tempfile.TemporaryDirectory() as name:
        write_maps(maps := Path(name) / "maps")
        for method, (page, steps) in moves.items():
            started = time.perf_counter()
            with running_app(maps / f"{method}.toml") as url:
                tab = Tab(browser, url)
                verdict = tab.page.locator(f"#{page} .verdict")
                verdict.filter(has_text="Done.").wait_for()
                report(f"Launch to {method} maps, 100 at 2 mm", [time.perf_counter() - started])
                for slider, share, sign in steps:
                    tab.page.wait_for_timeout(1000)
                    started = time.perf_counter()
                    tab.slide(slider, share)
                    verdict.filter(has_text=sign).wait_for()
                    report(f"  {slider}", [time.perf_counter() - started])
                tab.page.close()


def time_sliders(tab: Tab) -> None:
    page, moves = tab.page, []
    page.locator("#model .verdict b").evaluate("(element) => (window.verdict = element)")
    # No setting comes twice, as one from the history is not refitted.
    settings = {
        "Regions expected": (-3, -5, -4.1),
        "Pull of neighbours": (0.2, 0.9, 0.55),
        "Size of SNP effects": (0.4, -0.4, 0.05),
        "SNPs expected": (-2.1, -1.4, -1.75),
    }
    for label, values in settings.items():
        slider = page.get_by_role("slider", name=label).element_handle()
        for value in values:
            moves.append(page.evaluate(RELEASE, [slider, value, VIEWS]))
            tab.settle()
            page.wait_for_timeout(400)
    for name, times in zip([*VIEWS, "converged"], zip(*moves, strict=True), strict=True):
        report(
            f"Slider release to {name}",
            times,
            {"classification": None, "converged": 0.5}.get(name, 0.3),
        )


def time_slices(tab: Tab) -> None:
    page, slider = tab.page, tab.page.get_by_role("slider", name="Regions above")
    actions = {
        "Threshold to slices": lambda _: slider.press("ArrowLeft"),
        "Click to slices": lambda turn: page.mouse.click(*tab.point("slices", 40 + 12 * turn, 110)),
    }
    for name, act in actions.items():
        times = []
        for turn in range(9):
            page.wait_for_timeout(600)
            page.evaluate(WATCH_SLICES)
            act(turn)
            times.append(page.evaluate("window.response"))
        report(name, times, 0.03)


def main() -> None:
    with chromium() as browser:
        with running_app() as url:
            tab = Tab(browser, url)
            tab.settle()
            time_sliders(tab)
            time_slices(tab)
            tab.page.close()
        report("Launch to first brain", [time_launch(browser) for _ in range(3)], 4)
        time_first_launch(browser)
        time_large_pages(browser)
        time_map_pages(browser)


if __name__ == "__main__":
    main()
