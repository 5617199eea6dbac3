"""The app's figures as a notebook shows them."""

from pathlib import Path

import pytest
from browser import Tab, chromium

from neurolocus.app.notebook import views
from neurolocus.inference import load_result, prior_sensitivity

STORED = Path(__file__).parent / "stored"
INKED = """() => [...Bokeh.index.all_views()].filter((view) => view.model.type === "GlyphRenderer")
    .reduce((sum, view) => sum + (view.model.data_source.get_length() ?? 0), 0)"""


@pytest.mark.browser
def test_each_analysis_draws_its_figures_offline(tmp_path, demo):
    joint = views(prior_sensitivity(demo))
    voxelwise, multilevel = (
        views(load_result(STORED / f"{n}-1")) for n in ("voxelwise", "multilevel")
    )
    assert joint.keys() >= {"slices", "network", "traces", "roc", "effects", "sensitivity"}
    assert voxelwise.keys() >= {"cells", "effect_map"} and multilevel.keys() >= {
        "glass",
        "responses",
    }
    shown = [joint["slices"], joint["network"], voxelwise["cells"], multilevel["glass"]]
    (tmp_path / "cells.html").write_text("".join(view._repr_html_() for view in shown), "utf-8")
    with chromium() as browser:
        tab = Tab(browser, (tmp_path / "cells.html").as_uri())
        assert len(tab.page.frames[1:]) == len(shown)
        for frame in tab.page.frames[1:]:
            frame.wait_for_function(f"window.Bokeh?.documents[0]?.is_idle && ({INKED})() > 3")
        assert not tab.problems
