"""What a report says, leaves out and exports. test_report_page.py opens it in Chromium."""

import base64
import gzip
import html
import io
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import nibabel
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from reports import HOSTILE, hostile_result, noise_study, planted
from studies import left_phantom, table

from neurolocus.app.cli import main
from neurolocus.app.publishing import account_of, figures, write_report
from neurolocus.inference import (
    InputError,
    JointSettings,
    MultilevelSettings,
    Study,
    ValidationSettings,
    VoxelwiseSettings,
    fit_joint,
    fit_multilevel,
    fit_voxelwise,
    load_atlas,
    load_result,
    prior_sensitivity,
    save_result,
    validate_joint,
)
from neurolocus.inference.atlas import Volume
from neurolocus.inference.joint.person import place_person
from neurolocus.inference.plain_names import plain_names
from neurolocus.viewers.report.exports import export_all, export_names, write_export
from neurolocus.viewers.report.html import sheet_html
from neurolocus.viewers.report.settings import ReportSettings

STORED = Path(__file__).parent / "stored"
NOTHING = "Nothing reliable was found"


def account(result, person=None, **options):
    return account_of(result, ReportSettings(**options), person)


def words(markup):
    return " ".join(
        html.unescape(re.sub(r"<svg.*?</svg>|<[^>]+>", " ", markup, flags=re.S)).split()
    )


def first_page(result, **options):
    bare = replace(account(result, **options), strip=None, montage=None, details=[])
    return words(sheet_html(bare).partition("</footer>")[0])


def person_page(result, person):
    sheet = sheet_html(replace(account(result, person), strip=None, montage=None, details=[]))
    return words(sheet.partition('class="sheet person"')[2].partition("</section>")[0])


def newcomer(study, row=0, **changes):
    features = study.features.iloc[[row]].set_axis(["new-person-77"]) + 1e-3
    return Study(features.assign(**changes))


@pytest.mark.parametrize("name", ["aal", "desikan"])
def test_every_shipped_region_has_a_plain_name_on_its_own_side(name):
    regions = load_atlas(name).regions
    names = plain_names(regions["name"])
    assert len({plain.name for plain in names}) == len(regions)
    for plain, x in zip(names, regions["x"], strict=True):
        assert plain.lobe and not re.search(r"[_\d]", plain.name)
        assert plain.name.startswith("left ") == (x < -2)
        assert plain.name.startswith("right ") == (x > 2)


def test_plain_names_follow_other_spellings_and_keep_measures_apart():
    columns = ["Rectus_L", "lh_insula_area", "lh_insula_thickness", "Supp_Motor_Area_R", "mine"]
    assert plain_names(columns) == [
        ("left gyrus rectus", "frontal lobe", ""),
        ("left insula (surface area)", "insular lobe", "surface area"),
        ("left insula (thickness)", "insular lobe", "thickness"),
        ("right supplementary motor area", "frontal lobe", ""),
        ("mine", "", ""),
    ]


def test_the_demo_is_summarised_without_greek_or_atlas_codes(demo_result):
    page = first_page(demo_result)
    assert "is lower in patients than in controls in 4 regions, most clearly the left gyrus" in page
    assert "92 patients and 118 controls" in page and "Simulated data" in page
    assert "sim017 alleles G/T" in page and "each copy of G goes with lower values" in page
    assert page.count("Not checked") == 2
    assert not re.search(r"[\u0370-\u03ff]|Rectus_|AUC|posterior|prior|\bSD\b", page)


def test_accuracy_is_counted_from_held_out_predictions_at_the_stated_prevalence():
    study = planted(shift=1.2)
    checked = validate_joint(study, validation=ValidationSettings(repeats=2))
    held_out = checked.checks["predictions"]

    def flagged(group, cut):
        return (held_out.query("group == @group")["p_patient"] > cut).mean()

    page = first_page(checked)
    assert f"patients, {100 * flagged('patient', 0.5):.0f} are rightly flagged" in page
    assert f"controls, {100 * flagged('control', 0.5):.0f} are wrongly flagged" in page
    # With one patient in five, a flag needs four times the odds.
    hits, false = flagged("patient", 0.8), flagged("control", 0.8)
    rarer = first_page(checked, prevalence=0.2)
    assert f"patients, {100 * hits:.0f} are rightly flagged" in rarer
    assert "assumes 20 in 100 of those tested" in rarer
    assert f"right {100 * hits / (hits + 4 * max(false, 0.5 / 60)):.0f} times in 100" in rarer

    once = validate_joint(study)
    assert account(once).asides[0] == account(replace(once, checks={})).asides[0]


def test_noise_finds_nothing_even_under_priors_that_select_everything():
    study = noise_study()
    page = first_page(fit_joint(study))
    assert f"{NOTHING}." in page and "no better than chance" in page
    study = planted(shift=0)
    generous = fit_joint(study, JointSettings(e=6, f=2))
    assert (generous.regions["pip"] > 0.99).all()
    assert f"{NOTHING}." in first_page(generous)
    assert "No probability is given" in person_page(generous, newcomer(study))


@pytest.mark.parametrize("ending", ["budget", "stopped"])
def test_an_unconverged_run_claims_nothing(ending):
    result = replace(fit_joint(planted()), ending=ending)
    page = first_page(result)
    assert NOTHING in page and "did not converge" in page and "Strong" not in page
    assert "No probability is given" in person_page(result, newcomer(planted()))


def test_a_finding_that_did_not_survive_is_named():
    result = prior_sensitivity(planted())
    assert "The findings held" in first_page(result)
    found = result.checks["findings"]
    fragile = found.assign(survives=found["name"] != "Insula_L")
    page = first_page(replace(result, checks=result.checks | {"findings": fragile}))
    assert (
        "1 of 2 findings did not survive a change in the model’s assumptions: the left ins" in page
    )
    assert "than in controls in the right amygdala." in page
    assert "Weak depends on the assumptions" in page


def test_a_region_that_differs_in_spread_is_never_higher_or_lower():
    page = first_page(fit_joint(planted(shift=0.2, spread=3.0)))
    assert "varies more from person to person among patients" in page
    assert not re.search("(?i)higher|lower", page)


def test_three_groups_name_the_pair_that_differs():
    rng, groups = np.random.default_rng(0), pd.Series(np.repeat(["a", "b", "c"], 60))
    values = rng.standard_normal((180, 5))
    values[:, 0] += 1.2 * ((groups == "a") * 1 - (groups == "b"))
    values[:, 1] *= np.select([groups == "b", groups == "c"], [3, 0.4], 1)
    made = account(fit_joint(Study(table(values), groups)))
    said = {finding.name: f"{finding.statement}. {finding.detail}" for finding in made.findings}
    assert re.match("Lower in the “b” group.* in the “a” group", said["r0"])
    assert said["r1"].endswith("as widely in the “b” group as in the “c” group.")
    assert len([block for block in made.asides[0].blocks if "placed right" in block[0]]) == 3


def test_too_few_or_too_many_to_cross_validate_is_said(demo_result, monkeypatch):
    page = first_page(fit_joint(planted(people=6)))
    assert "Not checked: how well the model tells people apart" in page
    assert "With only 3 people in a group" in page
    monkeypatch.setattr("neurolocus.inference.validation.crossvalidation.MOST_LIVE_WORK", 10)
    assert "A study this large needs a separate validation run" in first_page(demo_result)


def test_a_persons_pulls_add_up_to_the_prediction(demo, demo_result):
    new = Study(demo.features.iloc[[3]], genotypes=demo.genotypes.iloc[[3]])
    person = place_person(demo_result, new)
    predicted = demo_result.predict(new)["p_patient"].item()
    pulls = person.regions["pull"].sum() + person.other_pull + person.genetic_pull
    assert person.chances[1] == pytest.approx(predicted) == person.start + pulls
    assert person.in_cohort
    assert not any(place_person(demo_result, newcomer(demo, row)).is_far for row in range(8))


def test_a_person_is_placed_and_explained_or_refused():
    study = planted()
    result, controls = fit_joint(study), study.features[study.codes == 0]
    person = newcomer(study, Insula_L=1.5, Amygdala_R=study.features["Amygdala_R"].median())
    page = person_page(result, person)
    assert "raised it most is the left insula" in page and "new-person-77" not in page
    assert f"Left insula above {100 * (controls['Insula_L'] < 1.5).mean():.0f} of 100" in page
    for far in (newcomer(study, Insula_L=12), Study(person.features * 1000)):
        page = person_page(result, far)
        assert "far outside the people in the study" in page and "%" not in page
    assert "not measured" in person_page(result, newcomer(study, Insula_L=np.nan))

    ages = pd.DataFrame({"age": np.resize([20, 25, 31], len(study.ids))}, study.ids)
    adjusted = fit_joint(Study(study.features, study.groups, confounds=ages))
    old = Study(person.features, confounds=pd.DataFrame({"age": [80]}, person.ids))
    assert "far outside the people in the study in age" in person_page(adjusted, old)


def phantom_study(sign=1, **parts):
    """Everyone's map is noise, plus their `dose` of a signal on the left."""
    rng, phantom = np.random.default_rng(0), left_phantom().slicer[::3, ::3, ::3]
    dose, left = np.resize([1.0, 2.0, 3.0], 24), phantom.get_fdata() > 3
    maps = [Volume(sign * d * left + rng.standard_normal(left.shape), phantom.affine) for d in dose]
    return Study(images=pd.Series(maps), covariates=pd.DataFrame({"dose": dose}), **parts)


def coloured_left_and_right(picture, tiles):
    """Red or blue pixels in each half of each of a row's axial slices."""
    pixels = imread(io.BytesIO(picture.render("png", 100)))
    boxes = [image.get_window_extent() for image in picture.figure.axes[0].images][tiles]
    coloured, scale = (
        np.abs(pixels[::-1, :, 0] - pixels[::-1, :, 2]) > 0.25,
        100 / picture.figure.dpi,
    )
    counts = np.zeros(2, int)
    for box in boxes:
        x0, y0, x1, y1 = (box.extents * scale).astype(int)
        counts += [half.sum() for half in np.array_split(coloured[y0:y1, x0:x1], 2, axis=1)]
    return counts


@pytest.mark.parametrize("method", ["joint", "voxelwise", "multilevel"])
def test_a_one_sided_phantom_is_named_drawn_and_exported_on_the_left(method, tmp_path):
    if method == "joint":
        result, name = fit_joint(planted(regions=["Insula_L"])), "probability"
    elif method == "voxelwise":
        result, name = fit_voxelwise(phantom_study(atlas="aal")), "dose_estimate"
    else:
        result, name = fit_multilevel(phantom_study(atlas="aal")), "mean"
    made = account(result)
    assert all(f.name.startswith("Left") and "Higher" in f.statement for f in made.findings[:5])
    for picture, tiles in ((made.strip, slice(-1, None)), (made.montage, slice(12))):
        left, right = coloured_left_and_right(picture, tiles)
        assert left > 20 and left > 8 * right
        texts = picture.figure.axes[0].texts
        x_of = {
            side: min(t.get_position()[0] for t in texts if t.get_text() == side) for side in "LR"
        }
        assert x_of["L"] < x_of["R"]
    export_all(replace(made, strip=None, montage=None, details=[]), tmp_path, False)
    image = nibabel.load(tmp_path / f"{name}.nii.gz")
    strong = np.argwhere(image.get_fdata() > 0.6 * image.get_fdata().max())
    assert np.mean(nibabel.affines.apply_affine(image.affine, strong)[:, 0] < 0) > 0.95


def test_maps_of_noise_find_nothing_and_a_fixed_effects_run_claims_nothing():
    noise = phantom_study(sign=0, atlas="aal")
    for result in (fit_voxelwise(noise), fit_multilevel(noise), fit_multilevel(phantom_study(0))):
        assert f"{NOTHING}." in first_page(result)
    signal = fit_multilevel(phantom_study(-1), MultilevelSettings(term="dose"))
    page = first_page(signal)
    assert re.search("is lower with greater dose in an area around −", page)
    assert "line up with the standard brain" in page
    fixed = replace(signal, settings=signal.settings.replace(estimator="sequential"))
    assert f"{NOTHING} about people in general" in first_page(fixed)


def test_a_table_names_its_labels_and_an_unfinished_averaging():
    study = planted(shift=-1.5)
    labelled = Study(study.features, covariates=study.groups.to_frame("diagnosis"))
    result = fit_voxelwise(labelled, VoxelwiseSettings())
    assert "Lower where diagnosis is “patient” than where it is “control”" in first_page(result)
    stopped = replace(result, arrays=result.arrays | {"pip": result.arrays["pip"] * np.nan})
    assert "did not converge" in first_page(stopped)


def test_hostile_names_stay_text_in_every_export(tmp_path):
    result = hostile_result()
    made = account(result, title=HOSTILE["title"])
    names = export_names(made)
    for name in names["tables"] + [name for name in names["figures"] if name.endswith(".svg")]:
        write_export(made, tmp_path / name)
    for path in tmp_path.glob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).to_numpy().ravel()
        assert not [cell for cell in cells if str(cell).startswith(("=", "@"))], path.name
    assert f"'{HOSTILE['formula']}" in set(pd.read_csv(tmp_path / "regions.csv")["region"])
    drawn = {
        element.text
        for path in tmp_path.glob("*.svg")
        for element in ElementTree.parse(path).iter()
    }
    assert {HOSTILE[key] for key in ("region", "maths", "snp", "group")} <= drawn


def test_figures_are_vectors_or_300_dpi_and_show_in_jupyter(demo_result, tmp_path):
    made = figures(demo_result)
    assert list(made) == ["regions", "brain", "differences", "variants", "accuracy"]
    for kind in ("svg", "pdf", "png"):
        made["differences"].save(tmp_path / f"figure.{kind}")
    assert "Left gyrus rectus" in (tmp_path / "figure.svg").read_text("utf-8")
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    assert imread(tmp_path / "figure.png").shape[1] == 7.2 * 300
    assert made["regions"]._repr_png_().startswith(b"\x89PNG")
    for name, problem in (("figure.png", "exists"), ("figure.jpg", "must end in")):
        with pytest.raises(InputError, match=problem):
            made["differences"].save(tmp_path / name)


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A result from files with telling names, from which people were left out."""
    home, study = tmp_path_factory.mktemp("ward-nine"), planted()
    ids = pd.Index([f"MRN{number:05d}" for number in range(len(study.ids))], name="id")
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"dx": study.groups.to_numpy(), "age": rng.uniform(20, 60, len(ids))}, ids
    )
    people["clinic"] = ["Lonely Clinic", *np.resize(["north", "south"], len(ids) - 1)]
    people.drop(ids[5]).to_csv(home / "secret-people.csv")
    study.features.set_axis(ids).drop(ids[6]).to_csv(home / "secret-brains.csv")
    snps = table(rng.binomial(2, 0.4, (len(ids), 3)), "rs")
    snps.set_axis(ids.str.lower()).to_csv(home / "secret-genes.csv")
    files = f"--features {home}/secret-brains.csv --subjects {home}/secret-people.csv "
    files += f"--genotypes {home}/secret-genes.csv"
    options = f"{files} --group dx --adjust age,clinic --atlas aal --e -3.5 --folds 3 --seed 4"
    assert main(f"validate {options} --out {home}/result".split()) == 0
    return home, files


def test_nothing_personal_is_in_the_file_or_the_exports_unless_asked_for(private, tmp_path):
    (home, files), out = private, tmp_path / "report.html"
    assert main(f"report {home}/result --out {out} --export {tmp_path}/files".split()) == 0
    page = out.read_text("utf-8")
    tables = "".join(path.read_text("utf-8") for path in tmp_path.glob("files/*.csv"))
    assert not re.search(
        rf"(?i)MRN\d{{5}}|secret-|ward-nine|Lonely|{tmp_path.parent}", page + tables
    )
    assert "It left out 3 other people" in page and "Holds personal data" not in page
    # What is embedded is the template, the atlas, and a value and a row per region.
    arrays = re.findall(r'"type": "bytes", "data": "([^"]+)"\}, "shape": \[(\d+)\]', page)
    assert {int(size) for _, size in arrays} == {0, 12, 153 * 187 * 158}
    assert not any(b"MRN0" in gzip.decompress(base64.b64decode(data)) for data, _ in arrays)

    person = f"report {home}/result --out {out} --overwrite {files} --person MRN00009"
    assert main(person.split()) == 0
    page = out.read_text("utf-8")
    assert "One person against" in page and "Holds personal data" in page
    assert not re.search(r"(?i)MRN\d{5}", page)
    assert main([*person.split(), "--subject-ids"]) == 0
    assert {"MRN00009", "MRN00005"} <= set(re.findall(r"MRN\d{5}", out.read_text("utf-8")))


def test_the_appendix_command_repeats_the_run(private, monkeypatch):
    folder = private[0] / "result"
    made = account(load_result(folder))
    sections = {section.title: section.blocks for section in made.appendix}
    assert "e = −3.5" in sections["Methods"][0] and "stratified 3-fold" in sections["Methods"][0]
    monkeypatch.chdir(folder)
    assert main(shlex.split(sections["Repeating this run"][1].line)[1:]) == 0
    again = folder.with_name("repeated-validate")
    assert json.loads((again / "run.json").read_text())["id"] == made.run
    assert (again / "metrics.csv").read_text() == (folder / "metrics.csv").read_text()


@pytest.mark.parametrize(
    "options, message",
    [
        ("{home}/result --out {out}/kept.html", "--overwrite"),
        ("{home}/result --out {out}/new.pdf", "must end in .html"),
        ("{home} --out {out}/new.html", "not a result folder"),
        ("{home}/result --out {out}/new.html --prevalence 5", "prevalence"),
        ("{home}/result --out {out}/new.html {files}", "Choose one with --person"),
        ("{home}/result --out {out}/new.html {files} --person nobody", "No new subject has"),
        ("{home}/result --out {out}/new.html --person MRN00009", "Give --features"),
        ("{home}/result --out {out}/new.html --export {home}/result", "Name another folder"),
        ("{home}/result --out {out}/new.html --export {out}", "regions.csv exists"),
        ("{stored}/voxelwise-1 --out {out}/new.html --sensitivity", "needs a joint result"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(private, tmp_path, capsys, options, message):
    for name in ("kept.html", "regions.csv"):
        (tmp_path / name).write_text("mine")
    filled = options.format(home=private[0], files=private[1], out=tmp_path, stored=STORED)
    assert main(["report", *filled.split()]) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine", "mine"]


def test_sensitivity_can_be_added_to_a_saved_result(tmp_path):
    save_result(fit_joint(planted(atlas=None)), tmp_path / "result")
    assert main(f"report {tmp_path}/result --out {tmp_path}/r.html --sensitivity".split()) == 0
    assert "The findings held" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("path", sorted(STORED.rglob("run.json")), ids=lambda p: p.parent.name)
def test_stored_results_report_under_their_own_id(path, tmp_path):
    page = write_report(load_result(path.parent), tmp_path / "report.html").read_text("utf-8")
    assert f"Run {json.loads(path.read_text())['id']}." in page
