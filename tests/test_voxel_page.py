"""The Voxel maps page in Chromium."""

import numpy as np
import pytest
from browser import Tab, chromium, running_app

from neurolocus.inference.voxelwise.simulate import FOCAL, UNIFORM

pytestmark = pytest.mark.browser


def tinted(tab, view="effect"):
    """Pixels of the three slices that are clearly red, and clearly blue."""
    pixels = (
        np.concatenate(tab.data(f"{view}_images", "image")[:3]).astype(np.uint32).view(np.uint8)
    )
    red, _, blue, _ = pixels.reshape(-1, 4).astype(int).T
    return int(np.sum(red - blue > 40)), int(np.sum(blue - red > 40))


def test_a_click_on_a_cell_shows_its_map_and_the_result_reopens(tmp_path):
    with chromium() as browser:
        with running_app(cwd=tmp_path) as url:
            tab = Tab(browser, url)
            page = tab.page
            page.get_by_role("button", name="Voxel maps").click()
            page.get_by_text("2 region calls").wait_for()
            for snp, region, effect in (UNIFORM, FOCAL):
                at = next(
                    i
                    for i, tip in enumerate(tab.data("cells", "tip"))
                    if tip.startswith(f"{region}, {snp}")
                )
                page.mouse.click(
                    *tab.point("cells", tab.data("cells", "x")[at], tab.data("cells", "y")[at])
                )
                page.get_by_text(f"allele of {snp}").wait_for()
                page.wait_for_function(
                    f"named('effect_texts').data.text.at(-1)?.startsWith('{region}')"
                )
                red, blue = tinted(tab)
                assert (red > 3 * blue + 50) if effect > 0 else (blue > 3 * red + 50)
            tab.slide("Hide effects under", 1)
            assert tinted(tab) == (0, 0)
            tab.slide("False discovery rate", 1)
            page.get_by_text("rate of 25%").wait_for()
            page.locator("#voxels").get_by_role("button", name="Save result").click()
            page.get_by_text("Saved.", exact=True).wait_for()

            page.get_by_role("button", name="Use the Study page’s regions").click()
            page.get_by_text("Maps need images").wait_for()
            assert not tab.problems
        with running_app(tmp_path / "result-1") as url:
            stored = Tab(browser, url)
            stored.page.get_by_text("rate of 25%").wait_for()
            assert len(stored.data("called_cells", "x")) >= 2
            # The Model page holds only the demo, which must not take the report's place.
            for name in ("Model", "Present"):
                stored.page.get_by_role("button", name=name, exact=True).click()
            stored.page.get_by_text("linked to genetic variants?").wait_for()
            assert not stored.problems
