"""What large panels use, against the plain way that small ones take."""

import pickle

import numba
import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from hard_studies import CLUSTER_SNP, papers_size
from scipy.sparse.csgraph import connected_components
from studies import equicorrelated, table
from test_kernel_exact import bernoulli, check_published, published

from neurolocus.inference import (
    JointSettings,
    Study,
    fit_joint,
    genetics,
    load_result,
    packed,
    save_result,
)
from neurolocus.inference.diagnostics import batch_error, indicator_rhat, summarise_batches
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.genotypes import read_genotypes
from neurolocus.inference.io.variants import SnpChoice
from neurolocus.inference.joint import fit
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.joint.kernel.arrays import new_fit
from neurolocus.inference.joint.kernel.regression import snp_product
from neurolocus.inference.joint.model import build_prior
from neurolocus.inference.joint.modes import learn_modes
from neurolocus.inference.joint.posterior import included_snps
from neurolocus.inference.joint.rivals import joined_blocks
from neurolocus.inference.packed import PackedCalls
from neurolocus.inference.quality import screen, snp_statistics
from neurolocus.inference.simulate import linked_genotypes
from neurolocus.inference.validation.crossvalidation import model_names, predict_fold
from neurolocus.inference.validation.folds import Fold
from neurolocus.inference.validation.permutations import shuffled_fit

PEOPLE = 203


@pytest.fixture
def packing(monkeypatch):
    """Call it, and every panel from then on counts as large."""
    return lambda: monkeypatch.setattr(packed, "LEAST_PACKED_CALLS", 0)


def messy_parts(groups=2, adjusted=True):
    """Gaps, failed SNPs and subjects, and genotypes in another order that lack two subjects."""
    rng = np.random.default_rng(groups)
    codes, snps = rng.integers(groups, size=PEOPLE), linked_genotypes(rng, PEOPLE, 45).astype(float)
    x = equicorrelated(rng, PEOPLE, 6, 0.3)
    x[:, :3] += (codes + 0.7 * snps["sim008"].to_numpy())[:, None]
    snps = snps.mask(rng.random(snps.shape) < 0.01)
    snps.iloc[:60, 2], snps.iloc[:, 20], snps.iloc[:, 30], snps.iloc[9, 10:] = np.nan, 0, 1, np.nan
    confounds = pd.DataFrame({
        "age": rng.normal(40 + 3 * codes, 9), "site": rng.choice(list("abc"), PEOPLE),
    })  # fmt: skip
    return table(x), pd.Series(codes), snps.iloc[:1:-1], confounds if adjusted else None


@pytest.mark.parametrize("people", [31, 32, 33, 64, 203])
def test_a_bed_file_reads_the_same_packed(people, tmp_path, packing):
    counts = np.random.default_rng(0).choice([0, 1, 2, np.nan], (people, 9))
    to_bed(tmp_path / "g.bed", counts)
    choice = SnpChoice.parse(["sid2", "sid5", "sid9"])
    plain = read_genotypes(tmp_path / "g.bed", choice).dosages
    packing()
    calls = read_genotypes(tmp_path / "g.bed", choice).dosages
    assert list(calls.columns) == list(plain.columns)
    np.testing.assert_array_equal(calls.words, PackedCalls.from_table(plain).words)
    for rows in (np.arange(people)[::-1], np.array([3, 3, 0]), np.array([people - 1])):
        values = plain.to_numpy()[rows]
        np.testing.assert_array_equal(calls[rows].to_numpy(), values)
        np.testing.assert_array_equal(calls[rows].copies, [(values == c).sum(0) for c in range(3)])


def test_fractional_dosages_stay_as_they_are(packing):
    packing()
    features, groups, snps, _ = messy_parts()
    assert isinstance(Study(features, groups, snps * 0.9).genotypes, pd.DataFrame)


def test_quality_control_is_the_same_packed(packing):
    plain = screen(Study(*messy_parts()))
    packing()
    study = screen(Study(*messy_parts()))
    assert isinstance(study.genotypes, PackedCalls)
    assert len({(item.kind, item.reason) for item in plain.exclusions}) == 5
    assert (study.exclusions, study.notes) == (plain.exclusions, plain.notes)
    pd.testing.assert_frame_equal(snp_statistics(study), snp_statistics(plain))


@numba.njit
def products(grams, state, k):
    snps = grams.zx.shape[1]
    return np.array(
        [[snp_product(grams, state, k, r, s) for r in range(snps)] for s in range(snps)]
    )


@pytest.mark.parametrize(("groups", "adjusted"), [(2, False), (2, True), (3, True)])
def test_sums_of_products_are_the_same_packed(groups, adjusted, packing):
    plain = joint_data(Study(*messy_parts(groups, adjusted)), JointSettings())
    packing()
    data = joint_data(Study(*messy_parts(groups, adjusted)), JointSettings())
    assert not data.grams.z.size
    for name in ("z_mean", "z_spread", "zx"):
        ours, theirs = (getattr(d.grams, name) for d in (data, plain))
        np.testing.assert_allclose(ours, theirs, atol=1e-10)
    state = new_fit(data.grams, build_prior(data, JointSettings()), 1)
    for k, z in enumerate(np.split(plain.grams.z, plain.grams.group_start[1:-1], axis=1)):
        np.testing.assert_allclose(products(data.grams, state, k), z @ z.T, atol=1e-10)


@pytest.mark.parametrize("genes", [None, pd.DataFrame({"snp": ["sim007", "sim008"], "gene": "G"})])
def test_a_packed_study_fits_saves_and_predicts_the_same(genes, packing, tmp_path):
    features, groups, snps, confounds = messy_parts()
    letters = pd.DataFrame({"counted": "A", "other": "G"}, snps.columns)

    def new(counted="G", other="A"):
        alleles = letters.assign(counted=counted, other=other)
        return Study(features, None, 2 - snps.iloc[:, :3:-1], confounds, alleles=alleles)

    plain = fit_joint(Study(features, groups, snps, confounds, alleles=letters, genes=genes))
    expected = plain.predict(new())
    packing()
    study = Study(features, groups, snps, confounds, alleles=letters, genes=genes)
    save_result(fit_joint(study), tmp_path / "result")
    result = load_result(tmp_path / "result")
    assert isinstance(result.study.genotypes, PackedCalls) and len(plain.effects)
    for name in ("regions", "snps", "blocks", "effects", "correlations"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(plain, name), atol=1e-8)
    for model in (plain, result):
        pd.testing.assert_frame_equal(model.predict(new()), expected, atol=1e-8)
    with pytest.raises(InputError, match="alleles"):
        result.predict(new("A", "C"))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(result.data)).z[:, 3], plain.data.z[:, 3]
    )


def test_validation_is_the_same_packed(packing):
    def answers():
        study, settings = Study(*messy_parts()), JointSettings()
        fold = Fold(study, np.arange(40, len(study.ids)), np.arange(40), "rank")
        shuffled = shuffled_fit(study, settings, "genotypes", 0)["strongest"]
        return np.append(predict_fold(fold, model_names(study), settings)["evidence"], shuffled)

    plain = answers()
    packing()
    np.testing.assert_allclose(answers(), plain, atol=1e-6)


@pytest.mark.parametrize("screened_from", [0, 10**6])
def test_blocks_are_those_that_every_pair_gives(screened_from, monkeypatch):
    monkeypatch.setattr(genetics, "LEAST_SCREENED_SUBJECTS", screened_from)
    rng = np.random.default_rng(0)
    z = linked_genotypes(rng, 300, 2100, linkage=0.9, run=5).to_numpy(float, copy=True)
    # Copies far apart, of which one has its few carriers outside the subjects that screen.
    z[:, 1500], z[:, [40, 900]] = 2 - z[:, 600], (np.arange(300) > 295)[:, None]
    expected = connected_components(np.corrcoef(z.T) ** 2 >= 0.5)[1]
    np.testing.assert_array_equal(genetics.linked_blocks(z - z.mean(axis=0)), expected)


def test_draws_as_lists_and_as_indicators_agree(demo_result):
    posterior = demo_result.posterior
    np.testing.assert_array_equal(included_snps(posterior.delta), posterior.included)
    np.testing.assert_allclose(posterior.delta.mean(axis=(0, 1)), posterior.snps.pip, atol=0.1)


def test_summaries_in_pieces_equal_the_whole():
    sums = 4 * np.random.default_rng(0).random((4, 21, 2, 2000))
    summary = summarise_batches(sums, 4)
    np.testing.assert_allclose(summary.error, batch_error(sums / 4))
    np.testing.assert_allclose(summary.rhat, indicator_rhat(sums / 4).ravel())


def test_seldom_tried_snps_get_the_probability_that_algebra_gives():
    """With so small a w, no two SNPs are in at once, and each one's odds are w times its factor."""
    rng, codes, w = np.random.default_rng(0), np.repeat([0, 1], 60), 1e-9
    x, z = rng.standard_normal((120, 1)), rng.binomial(2, 0.4, (120, 3000)).astype(float)
    settings = JointSettings(e=50, w=w, b=1e-3, transform="center")
    result = fit_joint(Study(table(x), pd.Series(codes), table(z, "s")), settings)
    assert result.study.snp_names.size == 3000
    factors = []
    for k in range(2):
        y, g = (m[codes == k] - m[codes == k].mean(axis=0) for m in (x[:, 0], z))
        pivot = (g**2).sum(axis=0) + 1
        factors.append(pivot**-0.5 * (1 - (y @ g) ** 2 / pivot / (y @ y + 2e-3)) ** -32.5)
    ratio = result.posterior.snps.pip / (w / 2 * (np.array(factors) + factors[0] * factors[1]))
    assert ratio.mean() == pytest.approx(1, abs=0.03)
    assert np.mean((ratio > 0.3) & (ratio < 2)) > 0.98


@pytest.mark.parametrize(("seed", "effect"), [(0, 0.73), (3, 0.48)])
def test_chains_agree_on_a_cluster_in_doubt_that_drives_other_snps_out(seed, effect):
    settings = JointSettings(model="published", e=-4.5, w=0.1, precision=0.01, max_sweeps=20_000)
    result = fit_joint(papers_size(seed, cluster=effect), settings)
    by_chain = result.posterior.snps.by_chain[:, 0, CLUSTER_SNP]
    assert result.converged
    assert 0.2 < by_chain.mean() < 0.8 and np.ptp(by_chain) < 0.08


def test_jumps_between_modes_equal_enumeration():
    """Two unlinked SNPs, each with a cluster in doubt."""
    rng, codes = np.random.default_rng(0), np.repeat([0, 1], 40)
    z = rng.binomial(2, 0.4, (80, 2)).astype(float)
    x = rng.standard_normal((80, 8)) + 0.8 * np.repeat(z, 4, axis=1)
    network = np.eye(8, k=1) + np.eye(8, k=-1)
    settings = published(e=-3.0, f=0.4, w=2e-3, precision=0.0025)
    result = check_published(x, z, codes, network, settings, bernoulli(2e-3))
    assert len(learn_modes(result.posterior).indicators) > 1


def rival_snps(seed, people, effect):
    """Two SNPs of separate blocks that tag an untyped one, and a bystander."""
    rng, codes = np.random.default_rng(seed), np.arange(people) % 2
    z = linked_genotypes(rng, people, 4, linkage=0.85).to_numpy(float)
    x = rng.standard_normal((people, 4)) + np.outer(codes, [0.9, 0.8, 0.3, 0])
    x[:, :2] += effect * z[:, [0]]
    return x, z[:, 1:], codes


def test_joined_blocks_equal_enumeration():
    x, z, codes = rival_snps(1, 90, 0.74)
    result = check_published(x, z, codes, np.zeros((4, 4)), published(w=0.05), bernoulli(0.05))
    assert result.data.block_of.tolist() == [0, 1, 2]
    assert len(set(joined_blocks(result.data, result.posterior))) == 2


def test_joining_blocks_changes_only_the_time_taken(monkeypatch):
    x, z, codes = rival_snps(5, 3000, 0.4)
    study = Study(table(x), pd.Series(codes), table(z, "s"))
    settings = JointSettings(model="published", w=1e-4)
    joined = fit_joint(study, settings)
    monkeypatch.setattr(fit, "joined_blocks", lambda data, _: data.block_of)
    plain = fit_joint(study, settings)
    np.testing.assert_allclose(joined.snp_pip, plain.snp_pip, atol=0.015, equal_nan=False)
    assert 3 * joined.convergence["sweeps"] < plain.convergence["sweeps"]
