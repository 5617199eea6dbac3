"""The app in Chromium. Every test fails on a script error or an outside request."""

import os
import tomllib
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from browser import Tab, chromium, running_app
from studies import abide_options, left_phantom, reoriented, table, two_groups

from neurolocus.app.cli import main
from neurolocus.inference import JointSettings, Study, fit_joint, load_result, save_result
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.validation.checks import validate_joint
from neurolocus.inference.validation.metrics import Scorer
from neurolocus.inference.validation.permutations import exchange
from neurolocus.inference.validation.settings import ValidationSettings
from neurolocus.viewers.study_tables import snp_quality_rows
from neurolocus.viewers.validation import finding_rows

pytestmark = pytest.mark.browser
VIEWS = {"slices_values": "value", "network_nodes": "size", "trace_lines": "ys", "classified": "y"}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def demo_url(tmp_path_factory):
    folders = [tmp_path_factory.getbasetemp(), os.environ.get("NEUROLOCUS_REFERENCE_DATA")]
    with running_app(*(f"--data={folder}" for folder in folders if folder)) as url:
        yield f"{url}&tab=new"


@pytest.fixture
def open_tab(browser):
    tabs = []
    yield lambda url: tabs.append(Tab(browser, url)) or tabs[-1]
    for tab in tabs:
        assert not tab.problems
        tab.page.close()


def card(tab, name):
    return tab.page.locator(".page:not([hidden])").get_by_role("region", name=name, exact=True)


def press(tab, name):
    tab.page.get_by_role("button", name=name, exact=True).click()


def yellow_sides(tab):
    """Strongly coloured pixels in the left and right halves of the axial slice."""
    pixels = np.array(tab.data("slices_images", "image")[2], np.uint32).view(np.uint8)
    red, _, blue, _ = pixels.reshape(187, 153, 4).astype(int).transpose(2, 0, 1)
    return int((red - blue > 100)[:, :76].sum()), int((red - blue > 100)[:, 77:].sum())


def test_a_slider_changes_all_four_views_and_a_long_run_stops(open_tab, demo_url, demo):
    tab = open_tab(demo_url)
    tab.settle()
    before = {name: tab.data(name, column) for name, column in VIEWS.items()}
    assert len(before["classified"]) == 210
    image = tab.data("slices_images", "image")
    tab.slide("Pull of neighbours", 0.5)
    tab.page.get_by_text("5 selected").wait_for()
    tab.settle()
    assert all(tab.data(name, column) != before[name] for name, column in VIEWS.items())
    assert tab.data("slices_images", "image") != image
    np.testing.assert_allclose(
        tab.data("slices_values", "value"), fit_joint(demo, JointSettings(f=1)).regions["pip"]
    )

    tab.slide("Size of SNP effects", 0)
    tab.slide("SNPs expected", 1)
    press(tab, "Stop")
    tab.settle("Stopped early.")
    assert max(tab.data("slices_values", "value")) > 0.99


def test_thresholds_never_refit_and_the_selection_is_shared(open_tab, demo_url, demo):
    tab, regions = open_tab(demo_url), list(demo.features.columns)
    tab.settle()
    assert regions[tab.link("region")] == "Rectus_L"
    traces, image = tab.data("trace_lines", "ys"), tab.data("slices_images", "image")
    tab.slide("Regions above", 0.3)
    assert tab.data("slices_images", "image") != image
    tab.page.get_by_text("5 selected").wait_for()
    assert tab.data("trace_lines", "ys") == traces

    card(tab, "Regions").get_by_text("Olfactory_R").click()
    card(tab, "Group means").get_by_text("Olfactory_R").wait_for()
    assert tab.data("slices_texts", "text")[-1].startswith("Olfactory_R")

    place = tab.data("network_nodes", "region").index(regions.index("Rectus_R"))
    tab.page.mouse.click(
        *tab.point("network", *(tab.data("network_nodes", c)[place] for c in "xy"))
    )
    card(tab, "Regions").locator("tr.current", has_text="Rectus_R").wait_for()

    tab.page.mouse.click(*tab.point("slices", 368 + 76 - 5, 110 + 37))
    card(tab, "Regions").locator("tr.current", has_text="Rectus_L").wait_for()

    card(tab, "SNPs").get_by_text("sim044").first.click()
    card(tab, "Values by genotype").get_by_text("at sim044").wait_for()
    np.testing.assert_allclose(tab.data("measured_points", "y"), demo.features["Rectus_L"])


def test_a_saved_phantom_stays_on_its_side(open_tab, tmp_path):
    rng, phantom = np.random.default_rng(0), left_phantom()
    for i in range(24):
        values = (
            rng.standard_normal(phantom.shape)
            + (i % 2) * (phantom.get_fdata() > 2) * (np.arange(54) < 24)[:, None, None]
        )
        image = nibabel.Nifti1Image(values.astype(np.float32), phantom.affine)
        reoriented(image, (2, 0, 1), (-1, 1, -1)).to_filename(tmp_path / f"{i}.nii")
    (tmp_path / "people.csv").write_text(
        "id,dx,map\n" + "".join(f"{i},{['HC', 'SZ'][i % 2]},{i}.nii\n" for i in range(24))
    )
    with running_app(tmp_path) as url:
        tab = open_tab(url)
        tab.page.get_by_text("Check the set-up.").wait_for()
        press(tab, "Load study")
        tab.page.get_by_text("Over 0.nii").wait_for()
        press(tab, "Go to Model")
        tab.settle()
        left, right = yellow_sides(tab)
        assert left > 1000 and right < left / 10
        assert tab.data("slices_texts", "text")[6:8] == ["L", "R"]
        tab.page.get_by_text("Radiological").click()
        assert yellow_sides(tab) == (right, left)
        assert tab.data("slices_texts", "text")[6:8] == ["R", "L"]


def test_the_slice_viewer_draws_a_signed_map_from_a_saved_file(browser, tmp_path):
    from neurolocus.inference.atlas import Volume
    from neurolocus.viewers.link import Link
    from neurolocus.viewers.slices import Slices
    from neurolocus.viewers.standalone import standalone_page

    slices, phantom = Slices(Link(), None), left_phantom()
    slices.show_map(Volume(phantom.get_fdata() - 3, phantom.affine))
    (tmp_path / "map.html").write_text(standalone_page(slices.figure), encoding="utf-8")
    tab = Tab(browser, (tmp_path / "map.html").as_uri())
    tab.page.wait_for_function("named('slices_images')?.data.image.length")
    left, right = yellow_sides(tab)
    assert (left > 10_000, right, tab.problems) == (True, 0, [])
    assert {"−2", "0", "2"} < set(tab.data("slices_texts", "text"))


def test_three_groups_without_atlas_or_genotypes_and_with_markup_in_names(open_tab, tmp_path):
    groups = pd.Series(np.tile(["control", f"a{MARKUP}", "$$b$$"], 30))
    x = table(np.random.default_rng(0).standard_normal((90, 12))).rename(columns={"r0": MARKUP})
    x[MARKUP] += 3 * (groups == "control")
    save_result(fit_joint(Study(x, groups)), tmp_path)
    with running_app(tmp_path) as url:
        tab = open_tab(url)
        tab.settle()
        assert card(tab, "Regions").locator("tr.current td").first.text_content() == MARKUP
        assert "need an atlas" in card(tab, "Brain slices").get_by_text("atlas").text_content()
        assert tab.page.get_by_role("slider", name="Pull of neighbours").is_disabled()
        place = tab.data("network_nodes", "region").index(0)
        tab.page.mouse.move(
            *tab.point("network", *(tab.data("network_nodes", c)[place] for c in "xy"))
        )
        tab.page.get_by_text(f"{MARKUP}: 1.00").wait_for()
        press(tab, "Study")
        card(tab, "Cohort").get_by_text(f"a{MARKUP}").wait_for()
        assert tab.page.locator("img[src='x']").count() == 0


def test_the_study_page_keeps_its_study_on_bad_input_and_saves_what_the_command_runs(
    open_tab, demo_url, tmp_path
):
    assert main(["demo", str(tmp_path / "mine")]) == 0
    (tmp_path / "mine" / "study.toml").unlink()
    features = tmp_path / "mine" / "features.csv"
    good = features.read_text()
    features.write_text(good.replace("\nsim-005,", "\nsim-005,x", 1))
    tab = open_tab(demo_url)
    tab.settle()
    press(tab, "Study")
    tab.page.get_by_label("Folder on this computer").fill(str(tmp_path / "mine"))
    press(tab, "Open folder")
    tab.page.get_by_text("Check the set-up.").wait_for()
    press(tab, "Load study")
    tab.page.get_by_text("features.csv, line 6, column 'Precentral_L'").wait_for()
    assert tab.page.locator(".about").get_by_text("Demo study").is_visible()
    assert max(tab.data("slices_values", "value")) > 0.99

    features.write_text(good)
    tab.page.get_by_label("Minor allele frequency").fill("0.2")
    press(tab, "Load study")
    card(tab, "Left out").get_by_text("minor allele frequency under 0.2").first.wait_for()
    tab.page.mouse.click(*tab.point("heatmap", 26.5, 50))
    card(tab, "One region").get_by_text("Rectus_L").wait_for()
    press(tab, "Save study.toml")
    tab.page.get_by_text("Saved.").wait_for()
    press(tab, "Go to Model")
    tab.settle()
    assert (
        main(
            [
                "joint",
                "--config",
                str(tmp_path / "mine" / "study.toml"),
                "--out",
                str(tmp_path / "out"),
            ]
        )
        == 0
    )
    np.testing.assert_allclose(
        tab.data("slices_values", "value"), load_result(tmp_path / "out").regions["pip"]
    )


def test_uploaded_tables(open_tab, demo_url, tmp_path):
    assert main(["demo", str(tmp_path)]) == 0
    tab = open_tab(demo_url)
    tab.settle()
    press(tab, "Study")
    tab.page.locator("input[type=file]").set_input_files(
        [tmp_path / "features.csv", tmp_path / "subjects.csv"]
    )
    tab.page.get_by_text("Check the set-up.").wait_for()
    with tab.page.expect_download() as download:
        press(tab, "Download study.toml")
    assert tomllib.loads(Path(download.value.path()).read_text())["study"]["features"] == [
        "features.csv"
    ]
    press(tab, "Go to Model")
    tab.page.locator(".about").get_by_text("Uploaded study").wait_for()
    tab.settle()
    assert card(tab, "SNPs").get_by_text("needs genotypes").is_visible()

    press(tab, "Validate")
    press(tab, "Lock a fifth away")
    tab.page.get_by_text("Opened 0 times").wait_for()
    press(tab, "Study")
    tab.page.get_by_label("Missing brain measures").fill("0.3")
    press(tab, "Go to Model")
    tab.settle()
    assert tab.page.locator(".about").get_by_text("168 subjects").is_visible()


@pytest.mark.reference
def test_abide_from_the_study_page_and_from_its_result(open_tab, demo_url, reference, tmp_path):
    data = reference / "abide"
    tab = open_tab(demo_url)
    press(tab, "Study")
    tab.page.get_by_label("Folder on this computer").fill(str(data))
    press(tab, "Open folder")
    tab.page.get_by_text("Check the set-up.").wait_for()
    press(tab, "Go to Model")
    tab.page.get_by_text("do not say who the patients are").wait_for()
    tab.page.get_by_label("Patients are").select_option(label="1 (539 rows)")
    press(tab, "Load study")
    card(tab, "Join report").get_by_text("Adjusted for AGE_AT_SCAN, SEX, SITE_ID.").wait_for()
    press(tab, "Go to Model")
    tab.settle()

    line = f"joint {abide_options(reference)} --id FILE_ID --case 1"
    assert main(f"{line} --adjust AGE_AT_SCAN,SEX,SITE_ID --out {tmp_path}".split()) == 0
    pip = load_result(tmp_path).regions["pip"]
    np.testing.assert_allclose(tab.data("slices_values", "value"), pip)
    with running_app(tmp_path) as url:
        stored = open_tab(url)
        stored.settle()
        np.testing.assert_allclose(stored.data("slices_values", "value"), pip)
        assert sum(yellow_sides(stored)) > 100


def test_validation_pinning_and_restoring(open_tab, tmp_path, demo_result):
    with running_app(cwd=tmp_path) as url:
        tab = open_tab(url)
        tab.settle()
        press(tab, "Pin this run")
        tab.slide("Pull of neighbours", 0.5)
        tab.page.get_by_text("5 selected").wait_for()
        tab.settle()
        pinned, now = demo_result.regions["pip"], np.array(tab.data("slices_values", "value"))
        card(tab, "Classification").get_by_text("Pinned (grey)").wait_for()
        card(tab, "Brain slices").get_by_role("combobox").select_option(label="This minus pinned")
        tab.page.wait_for_function("Math.max(...named('slices_values').data.value) < 0.5")
        np.testing.assert_allclose(tab.data("slices_values", "value"), now - pinned)

        press(tab, "Validate")
        card(tab, "Findings").get_by_text("held over the whole range").wait_for()
        press(tab, "Stop")
        tab.page.get_by_text("Stopped.", exact=True).wait_for()
        tab.page.locator("aside").get_by_label("Permutations").fill("9")
        press(tab, "Run checks")
        card(tab, "Permutations").get_by_text("of 9 fits").wait_for()
        tab.page.get_by_text("2 settings have been tried").wait_for()
        assert len(tab.data("metric_marks", "x")) == 6 * 5
        press(tab, "Save result")
        tab.page.get_by_text("Saved.", exact=True).wait_for()
        saved = load_result(tmp_path / "result-1")
        assert (saved.settings_tried, saved.settings.f) == (2, 1)
        assert {"metrics", "sensitivity", "permutations"} < saved.checks.keys()

        card(tab, "Run history").get_by_text("pinned").click()
        press(tab, "Restore")
        press(tab, "Unpin")
        tab.page.get_by_text("4 selected").wait_for()
        tab.page.wait_for_function("Math.max(...named('slices_values').data.value) > 0.5")
        np.testing.assert_allclose(tab.data("slices_values", "value"), pinned)
        assert tab.page.get_by_role("slider", name="Pull of neighbours").input_value() == "0.5"

        press(tab, "Validate")
        press(tab, "Lock a fifth away")
        tab.page.get_by_text("Opened 0 times").wait_for()
        card(tab, "Performance").get_by_text("168 subjects").wait_for()
        press(tab, "Open the test set")
        tab.page.get_by_text("Opened 1 time.").wait_for()


def test_checks_can_be_repeated_without_tuning_and_a_reopened_folder_says_what_it_lacks(
    open_tab, tmp_path
):
    x = table(np.random.default_rng(0).standard_normal((40, 5)))
    options = ValidationSettings(folds=2, suggest=True)
    save_result(validate_joint(Study(x, two_groups(20, 20)), validation=options), tmp_path)
    with running_app(tmp_path) as url:
        tab = open_tab(url)
        press(tab, "Validate")
        tab.page.get_by_text("Partly checked.").wait_for()
        assert tab.page.get_by_label("Folds").input_value() == "2"
        tab.page.get_by_text("Suggest settings", exact=True).click()
        assert not tab.page.get_by_label("Suggest settings").is_checked()
        tab.page.locator("aside").get_by_label("Permutations").fill("3")
        press(tab, "Run checks")
        card(tab, "Permutations").get_by_text("of 3 fits").wait_for()
        tab.page.get_by_text("Checked.", exact=True).wait_for()
        assert tab.page.get_by_text("On outer folds").count() == 0


def test_a_few_patients_ranked_first_do_not_prove_a_perfect_auc():
    codes = (np.arange(34) >= 30).astype(int)
    scorer = Scorer(codes, np.arange(34), np.array([0.5, 0.5]))
    auc = scorer.metrics(["m"], np.eye(2)[codes][None, None]).set_index("metric").loc["auc"]
    assert auc["value"] == 1
    assert auc["lower"] < 0.8


def test_genotypes_are_shuffled_within_sites_and_only_if_a_snp_was_assessed(demo):
    sites = pd.Series(np.arange(210) % 3, demo.ids)
    study = Study(demo.features.iloc[:, :5], demo.groups, demo.genotypes, sites=sites)
    rows = exchange(study, "genotypes", np.random.default_rng(0))
    np.testing.assert_array_equal(rows % 3, sites)
    result = validate_joint(
        study, JointSettings(threshold=1), ValidationSettings(folds=2, permutations=1)
    )
    assert result.checks["permutations"]["shuffled"].tolist() == ["labels"]


def test_a_finding_gets_its_own_p_value():
    found = pd.DataFrame({"name": ["a", "b"], "kind": "region", "group": "", "basis": "itself"})
    chance = found.iloc[1:].assign(p=0.01)
    rows = finding_rows(
        found.assign(lowest=1, highest=1, survives=True), chance, {"a": "", "b": ""}
    )
    assert [row["cells"][-1] for row in rows["rows"]] == ["", "0.01"]


def test_a_snp_in_a_gene_selects_that_genes_summary(demo):
    genes = pd.DataFrame({"snp": demo.snp_names[:6], "gene": list("AAABBB")})
    study = Study(demo.features, demo.groups, demo.genotypes, genes=genes)
    data = joint_data(study, JointSettings())
    picked = {r["cells"][0]: data.snp_names[r["key"]] for r in snp_quality_rows(data)["rows"]}
    assert [picked[name] for name in demo.snp_names[[4, 6]]] == ["B_PC1", demo.snp_names[6]]
