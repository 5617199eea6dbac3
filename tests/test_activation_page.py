"""The Activation page in Chromium."""

import numpy as np
import pytest
from browser import Tab, chromium, eventually, running_app
from test_voxel_page import tinted

from neurolocus.inference import load_result

pytestmark = pytest.mark.browser


def test_thresholds_voxels_and_subjects_lead_on_to_the_joint_model(tmp_path):
    with chromium() as browser, running_app(cwd=tmp_path) as url:
        tab = Tab(browser, url)
        page, status = tab.page, tab.page.locator("#activation .verdict span")

        def blue():
            return tinted(tab, "activation")[1]

        page.get_by_role("button", name="Activation").click()
        status.filter(has_text="voxels below 0,").wait_for()
        at_first = eventually(blue, lambda pixels: pixels > 0)
        page.wait_for_function("named('glass_images').data.image.length")
        # The planted regions are on the left, and so must be in the coronal glass brain.
        coronal = np.array(tab.data("glass_images", "image")[4], float).reshape(80, 76)
        assert (
            at_first > 2000
            and np.isfinite(coronal[:, :38]).sum() > 10 * np.isfinite(coronal[:, 38:]).sum()
        )

        # Without that control, which is the stricter here, each slider decides what is called.
        page.get_by_label("False discoveries").select_option(label="No control")
        at_first = eventually(blue, lambda pixels: pixels > at_first)
        tab.slide("Effect larger than", 0.5)
        status.filter(has_text="below −0.5%").wait_for()
        stricter = eventually(blue, lambda pixels: pixels < at_first)
        tab.slide("With probability", 1)
        status.filter(has_text="at least 0.999").wait_for()
        eventually(blue, lambda pixels: 0 < pixels < stricter)

        before = tab.data("estimates", "y")
        page.mouse.click(*tab.point("activation", 60, 100))
        page.wait_for_function("(y) => named('estimates').data.y[0] !== y", arg=before[0])
        point, estimates = tab.link("point"), tab.data("estimates", "y")

        def width():
            return tab.data("tightening", "upper")[-1] - tab.data("tightening", "lower")[-1]

        with_all = width()
        tab.slide("Subjects added", 0)
        page.get_by_text("First 8 of 40 subjects.").wait_for()
        eventually(width, lambda now: now > 1.5 * with_all)

        page.locator("#activation").get_by_role("button", name="Save result").click()
        page.get_by_text("Saved.", exact=True).wait_for()
        saved = load_result(tmp_path / "result-1")
        assert (saved.settings.gamma, saved.settings.probability) == (0.5, 0.999)
        distance = np.linalg.norm(saved.positions(np.arange(len(saved.called))) - point, axis=1)
        np.testing.assert_allclose(
            np.sort(estimates), np.sort(saved.arrays["effects"][:, distance.argmin()])
        )

        page.get_by_label("Effect", exact=True).select_option(label="The group mean")
        status.filter(has_text="For the group mean").wait_for()
        page.get_by_role("button", name="Send regions to the joint model").click()
        page.get_by_text("Demo runs, by region").wait_for()
        tab.settle()
        assert page.locator("#model tr:not(.below)", has_text="sim005").count() == 1

        page.get_by_role("button", name="Study", exact=True).click()
        page.get_by_label("Folder on this computer").fill(str(tmp_path / "result-1"))
        page.locator("#study").get_by_role("button", name="Open folder").click()
        status.filter(has_text="For patient minus control").filter(has_text="−0.5%").wait_for()
        assert not tab.problems
