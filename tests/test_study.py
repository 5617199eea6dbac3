"""Joining tables, and quality control."""

import numpy as np
import pandas as pd
import pytest
from studies import table

from neurolocus.inference import InputError, QualitySettings, Study
from neurolocus.inference.genetics import hardy_weinberg
from neurolocus.inference.join_report import join_report
from neurolocus.inference.quality import screen


def features(ids):
    return table(np.random.default_rng(0).standard_normal((len(ids), 10))).set_axis(ids)


def labels(ids, names=("control", "patient")):
    return pd.Series([names[i % len(names)] for i in range(len(ids))], ids)


def reasons(study):
    return {item.name: item.reason for item in study.exclusions}


def test_subjects_are_joined_by_id_and_the_rest_are_reported():
    groups = labels(list("gfedcbaz")).mask(lambda g: g.index == "c")
    study = Study(features(list("abcdefgh")), groups)
    assert study.groups.to_dict() == groups.drop(["c", "z"]).to_dict()
    assert reasons(study) == {"z": "no brain measures", "h": "not in groups", "c": "no group"}
    assert join_report(study)["left_out"][0]["by_group"] == {"patient": 1}


def test_ids_spelled_differently_match_only_one_to_one():
    study = Study(
        features(["sub-007", "sub-008", "sub-010"]), labels([10, 8, 7], ("patient", "HC"))
    )
    assert list(study.groups) == ["patient", "HC", "patient"]
    assert "matched one-to-one" in study.notes[0]
    with pytest.raises(InputError, match="more than one subject"):
        Study(features(["sub-007", "sub-07", "sub-8"]), labels(["7", "8"]))
    exact = Study(features(["007", "7"]), labels(["7", "007"]))
    assert exact.groups.to_dict() == {"007": "patient", "7": "control"}


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["a", "b", "b"], "more than one row has the ID 'b'"),
        (["a", "1.2E+11"], "rounded"),
        (["x", "y"], "none of its IDs"),
    ],
)
def test_bad_ids_are_named(ids, message):
    with pytest.raises(InputError, match=message):
        Study(features(["a", "b"]), labels(ids))


@pytest.mark.parametrize(
    ("names", "case", "levels", "patients"),
    [
        (("Patient", "control", "Patient", " PATIENT"), None, ("control", "Patient"), "Patient"),
        (("AD", "HC"), None, ("HC", "AD"), "AD"),
        ((1, 2), 1, (2, 1), 1),
        ((0, 1), None, (0, 1), None),
    ],
)
def test_who_the_patients_are(names, case, levels, patients):
    study = Study(features(range(8)), labels(range(8), names), case=case)
    assert (study.levels, study.case) == (levels, patients)


def test_a_few_missing_regions_are_filled_and_many_are_declared():
    x = features(range(40))
    x.iloc[3, 0] = x.iloc[4, :5] = x.iloc[::2, 9] = np.nan
    x["r8"] = 1.0
    study = screen(Study(x, labels(range(40))))
    assert reasons(study) == {
        "4": "over 20% of regions missing",
        "r9": "over 20% missing in control",
        "r8": "the same in every subject",
    }
    assert "3" in study.ids
    assert "1 missing brain measure got the region's median." in study.notes


def test_genotype_quality_control_and_its_limits():
    snps = table(np.random.default_rng(0).binomial(2, 0.4, (200, 60)).astype(float), "s")
    snps.iloc[:20, 0] = snps.iloc[50, 10:20] = np.nan
    snps["s1"], snps["s2"] = np.arange(200) == 0, 1
    snps.loc[1::2, "s3"] = 1
    study = Study(features(range(200)), labels(range(200)), snps)
    assert reasons(screen(study)) == {
        "50": "call rate under 95%",
        "s0": "call rate under 95%",
        "s1": "minor allele frequency under 0.01",
        "s2": "Hardy-Weinberg p under 1e-06 in control",
    }
    loose = QualitySettings(snp_call_rate=0, subject_call_rate=0, maf=0, hwe=0)
    assert not screen(study.with_quality(loose)).exclusions


def test_hardy_weinberg_matches_the_published_table():
    """Wigginton et al. 2005, table 1: 100 people and 21 minor alleles."""
    columns = [
        [1] * mixed + [2] * ((21 - mixed) // 2) + [0] * (100 - (21 + mixed) // 2)
        for mixed in (13, 15, 17, 21)
    ]
    np.testing.assert_allclose(
        hardy_weinberg(np.array(columns, float).T),
        [0.010293, 0.069576, 0.284042, 0.593645],
        atol=1e-6,
    )


def test_a_bad_network_names_the_cell():
    x = features(range(8))
    weights = pd.DataFrame(0.0, x.columns, x.columns)
    weights.loc["r1", "r2"] = 1
    with pytest.raises(InputError, match="row 'r1', column 'r2' differs from its mirror"):
        Study(x, labels(range(8)), network=weights)
