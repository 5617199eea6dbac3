"""The report file and the Present page in Chromium."""

import io
import zipfile
from dataclasses import replace

import pytest
from browser import Tab, chromium, running_app
from pypdf import PdfReader
from reports import HOSTILE, hostile_result, noise_study
from studies import abide_options

from neurolocus.app.cli import main
from neurolocus.app.publishing import write_report
from neurolocus.inference import fit_joint, fit_multilevel, fit_voxelwise, load_result
from neurolocus.inference.multilevel.simulate import SETTINGS, simulate_runs
from neurolocus.inference.voxelwise.simulate import simulate_maps

pytestmark = pytest.mark.browser
SAGITTAL_SUM = "[...named('report_images').data.image[0]].reduce((sum, pixel) => sum + pixel)"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def opened(browser, path):
    assert path.stat().st_size < 5_000_000
    tab = Tab(browser, path.as_uri())
    tab.page.wait_for_function("named('report_images')?.data.image.length > 0")
    return tab


def printed(tab, paper="Letter"):
    pages = PdfReader(io.BytesIO(tab.page.pdf(format=paper))).pages
    return ["".join(page.extract_text().split()) for page in pages]


def assert_prints(tab, answer, simulated=True):
    pages = printed(tab)
    last_caution = tab.page.locator(".cautions li").last.text_content()
    assert all("".join(text.split()) in pages[0] for text in (answer, last_caution))
    assert all(
        "Researchuseonly" in page and ("Simulateddata" in page) == simulated for page in pages
    )
    assert not tab.problems


def test_the_joint_report_scrolls_by_keyboard_and_prints(browser, demo_result, tmp_path):
    tab = opened(browser, write_report(demo_result, tmp_path / "report.html"))
    page, where = tab.page, tab.page.locator(".stops output")
    page.get_by_role("button", name="Right olfactory cortex").press("Enter")
    where.get_by_text("right olfactory cortex").wait_for(state="attached")
    slider = page.get_by_role("slider", name="Left to right")
    assert int(slider.input_value()) > 0
    page.get_by_role("checkbox").press("Space")
    page.get_by_role("button", name="Left gyrus rectus").press("Enter")
    where.get_by_text("left gyrus rectus").wait_for(state="attached")
    before, x = page.evaluate(SAGITTAL_SUM), int(slider.input_value())
    slider.press("ArrowLeft")
    page.wait_for_function(f"named('report_texts').data.text.includes('x = −{1 - x}')")
    assert x < 0 and page.evaluate(SAGITTAL_SUM) != before
    assert_prints(tab, "most clearly the left gyrus rectus")


@pytest.mark.parametrize(
    "fit, answer",
    [
        (lambda: fit_joint(noise_study()), "Nothing reliable was found."),
        (lambda: fit_voxelwise(simulate_maps().study), "the left middle temporal gyrus"),
        (lambda: fit_multilevel(simulate_runs().study, SETTINGS), "the left middle frontal gyrus"),
    ],
    ids=["noise", "voxelwise", "multilevel"],
)
def test_the_other_reports_open_from_disk_and_print(browser, tmp_path, fit, answer):
    assert_prints(opened(browser, write_report(fit(), tmp_path / "report.html")), answer)


@pytest.mark.reference
def test_abide_is_reported_as_spread_and_names_nobody(browser, reference, tmp_path):
    options = f"{abide_options(reference)} --id FILE_ID --case 1 --adjust AGE_AT_SCAN,SEX,SITE_ID"
    assert main(f"joint {options} --out {tmp_path}/result".split()) == 0
    result = load_result(tmp_path / "result")
    path = write_report(result, tmp_path / "report.html")
    assert_prints(opened(browser, path), "Volume varies more from person to person", False)
    page = path.read_text("utf-8")
    assert str(reference) not in page
    assert not [subject for subject in result.study.ids[::20] if subject in page]


def test_markup_stays_text_and_a_crowded_summary_keeps_to_one_page(browser, tmp_path):
    result = replace(hostile_result(), ending="budget", settings_tried=9)
    options = {"title": HOSTILE["title"], "measure": HOSTILE["script"] * 9}
    tab = opened(browser, write_report(result, tmp_path / "report.html", **options))
    text = tab.page.locator(".summary").inner_text()
    assert [name for name in HOSTILE.values() if name not in text] == []
    assert tab.page.locator("u, img[src=x], .report script").count() == 0
    assert tab.page.title() == HOSTILE["title"]
    assert "tendtolooksmaller" in printed(tab, "A4")[0]
    assert_prints(tab, "did not converge", simulated=False)


def test_the_present_page_follows_the_analyses_and_exports_them(browser, demo, tmp_path):
    def download(button):
        with page.expect_download() as started:
            page.get_by_role("button", name=button).press("Enter")
        started.value.save_as(path := tmp_path / started.value.suggested_filename)
        return path

    def names(button):
        return {name.partition("/")[2] for name in zipfile.ZipFile(download(button)).namelist()}

    with running_app(cwd=tmp_path) as url:
        tab = Tab(browser, url)
        page, answer = tab.page, tab.page.locator(".summary .answer")
        tab.settle()
        page.get_by_role("button", name="Present").click()
        answer.get_by_text("in 4 regions").wait_for()
        page.get_by_label("Patients per 100 tested").fill("250")
        page.keyboard.press("Enter")
        page.get_by_text("must be above 0 and under 100").wait_for()
        page.get_by_label("Patients per 100 tested").fill("10")
        page.get_by_label("What was measured").fill(HOSTILE["region"])
        page.keyboard.press("Enter")
        answer.get_by_text(HOSTILE["region"]).wait_for()
        page.get_by_text("assumes 10 in 100 of those tested").wait_for()

        saved = opened(browser, download("Report, HTML"))
        assert saved.page.locator(".summary").inner_text() == page.locator(".summary").inner_text()
        assert not saved.problems
        assert {"regions.csv", "snps.csv"} <= names("Tables, CSV")
        assert "probability.nii.gz" in names("Maps, NIfTI")
        assert {"regions.svg", "regions.pdf", "regions.png"} <= names("Figures")
        zipfile.ZipFile(archive := download("Result folder")).extractall(tmp_path)
        assert load_result(archive.with_suffix("")).regions["selected"].sum() == 4
        page.get_by_role("button", name="Print").click()
        page.frame_locator("#to-print").get_by_text("in 4 regions").wait_for(state="attached")

        page.get_by_label("New subject’s table").fill(str(tmp_path / "nowhere"))
        page.keyboard.press("Enter")
        page.get_by_text("is not a folder").wait_for()
        demo.features.iloc[:2].add([0.1, 40], axis=0).to_csv(tmp_path / "new.csv")
        page.locator("#present input[type=file]").set_input_files(tmp_path / "new.csv")
        page.get_by_text("probability that this person belongs with patients").wait_for()
        page.get_by_label("Person", exact=True).select_option(index=1)
        page.get_by_text("far outside the people in the study").wait_for()

        page.get_by_role("button", name="Model", exact=True).click()
        tab.slide("Regions above", 1)
        page.get_by_role("button", name="Present").click()
        answer.get_by_text("Nothing reliable was found").wait_for()

        page.get_by_role("button", name="Voxel maps").click()
        page.get_by_text("2 region calls").wait_for()
        page.get_by_role("button", name="Present").click()
        answer.get_by_text("2 genetic variants").wait_for()
        assert page.locator(".person").count() == 0 and "<img" not in answer.inner_text()
        assert not tab.problems
