"""Every page, with no mouse."""

import pytest
from browser import Tab, chromium, eventually, running_app

pytestmark = pytest.mark.browser
PAGES = {
    "Model": ("model", "Converged."),
    "Study": ("study", "is open."),
    "Voxel maps": ("voxels", "Done."),
    "Activation": ("activation", "Done."),
    "Present": ("present", "Ready."),
    "Validate": ("validate", ""),
}
# Marks what has the focus, and gives its name if it is new and shows that it has the focus.
STOP = """() => {
    let at = document.activeElement
    while (at.shadowRoot?.activeElement) at = at.shadowRoot.activeElement
    if (at === document.body || at.closest("nav")) return null
    at.dataset.reached = ""
    const {outlineStyle, boxShadow} = getComputedStyle(at)
    const own = at.matches("button, tr") ? at.textContent : at.labels?.[0]?.textContent
    return outlineStyle === "none" && boxShadow === "none" ? "" : at.ariaLabel || own || ""
}"""


@pytest.mark.long
def test_each_control_is_reached_and_named_and_the_views_follow_keys(tmp_path):
    with chromium() as browser, running_app(cwd=tmp_path) as url:
        tab = Tab(browser, url)
        page = tab.page
        tab.settle()
        slices = page.get_by_role("application", name="Slices")
        for key in ["ArrowRight"] * 6 + ["Enter"]:
            slices.press(key)
        assert tab.data("slices_texts", "text")[-1].startswith("Rectus_R")
        page.locator("#model tr.current", has_text="Rectus_R").press("ArrowUp")
        eventually(lambda: tab.data("slices_texts", "text")[-1], lambda text: "Olfactory" in text)

        for name, (key, sign) in PAGES.items():
            page.get_by_role("button", name=name, exact=True).press("Enter")
            page.locator(f"#{key} .verdict", has_text=sign).wait_for()
            controls = page.locator(f"#{key}").locator("input, select, button")
            unreached = controls.and_(page.locator(":visible:enabled:not([data-reached])"))

            def walk(name=name, unreached=unreached):
                page.get_by_role("button", name="Present", exact=True).focus()
                stops = list(iter(lambda: page.keyboard.press("Tab") or page.evaluate(STOP), None))
                return name, stops, unreached.count()

            eventually(walk, lambda found: len(found[1]) > 8 and all(found[1]) and not found[2])
        assert not tab.problems
