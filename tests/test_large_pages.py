"""The pages with more regions and SNPs than fit on them."""

import numpy as np
import pandas as pd
import pytest
from browser import Tab, chromium, running_app
from studies import table, two_groups

from neurolocus.inference import Study, fit_joint, save_result
from neurolocus.viewers.paging import Page, paged


def test_pages_cover_every_row_once_and_a_search_is_plain_text():
    order, names = np.arange(130)[::-1], pd.Index([f"R({j}" for j in range(130)])
    assert [j for page in range(3) for j in paged(order, names, Page(page))[0]] == order.tolist()
    assert paged(order, names, Page(9))[1]["paging"]["text"] == "121–130 of 130"
    assert paged(order, names, Page(2, " r(12"))[0] == [*range(129, 119, -1), 12]
    assert paged(order, names, Page(0, "none"))[0] == []
    assert paged(order[-60:], names, Page()) == (order[-60:].tolist(), {})


@pytest.mark.browser
def test_a_large_panel_gets_a_manhattan_plot_and_paged_tables(tmp_path):
    rng, groups = np.random.default_rng(0), two_groups(100, 100)
    snps, x = table(rng.binomial(2, 0.4, (200, 6000)), "rs"), rng.standard_normal((200, 70))
    x[:, :3] += (1.5 * (groups == "patient") + snps["rs4321"]).to_numpy()[:, None]
    where = {"counted": "A", "other": "G", "chromosome": np.repeat(["chr1", "chr2", "23"], 2000)}
    study = Study(table(x), groups, snps, alleles=pd.DataFrame(where, snps.columns))
    save_result(fit_joint(study), tmp_path / "result")
    with chromium() as browser, running_app(tmp_path / "result") as url:
        tab = Tab(browser, url)
        tab.settle()
        drawn, sizes = (np.array(tab.data("snp_points", column)) for column in ("snp", "size"))
        assert len(drawn) < 6000 and set(drawn[sizes == sizes.max()]) == {4321}
        labels = "[...named('snps_figure').below[0].major_label_overrides.values()]"
        assert tab.page.evaluate(labels) == ["1", "2", "X"]

        card = tab.page.get_by_role("region", name="SNPs", exact=True)
        card.get_by_role("button", name="Next page").click()
        card.get_by_text("61–120 of 12,000").wait_for()
        card.get_by_role("searchbox").fill("rs5999")
        card.get_by_text("1–2 of 2").wait_for()
        card.get_by_text("rs5999").first.click()
        assert tab.link("snp") == 5999
        assert not tab.problems
