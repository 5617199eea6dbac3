"""Time to a given Monte Carlo error: beside the paper's sampler, and where mixing is hard."""

import statistics
import time
from functools import partial

import numpy as np
from appendix import appendix_chain
from timing import compare, report

from neurolocus.inference import JointResult, JointSettings, Study, fit_joint
from neurolocus.inference.diagnostics import batch_error
from neurolocus.inference.running import threads
from neurolocus.inference.tasks import ONE_BLAS_THREAD

from hard_studies import CLUSTER_SNP, papers_size  # isort: skip

ERRORS = (0.005, 0.002)
PAPERS = JointSettings(model="published", e=-4.5, f=0.5, h=1, w=0.1)
STUDIES = range(5)


def timed_fit(study: Study, settings: JointSettings) -> tuple[float, JointResult]:
    started = time.perf_counter()
    result = fit_joint(study, settings)
    assert result.converged
    return time.perf_counter() - started, result


def time_fits(name: str, studies: list[Study], settings: JointSettings) -> float:
    fits = [timed_fit(s, settings.replace(seed=seed)) for s in studies for seed in range(3)]
    took = report(name, [seconds for seconds, _ in fits], 0.25)
    estimates = (getattr(r.posterior, n) for _, r in fits for n in ("regions", "snps"))
    gap = max(np.abs(each.by_chain[0] - each.by_chain[-1]).max() for each in estimates)
    print(f"  chains from no region and from all differ by {gap:.3f} at most")
    return took


def appendix_work(result: JointResult, woodbury: bool, iterations: int) -> float:
    """Seconds times squared error, of two chains at once. Warm-up is not charged."""
    chain = partial(appendix_chain, result.data, result.settings, woodbury)
    chain(1, 1, 0)
    started = time.perf_counter()
    with ONE_BLAS_THREAD:
        visits = np.array(list(threads(2).map(partial(chain, iterations, 25), range(2))))[:, 5:]
    took, error = 0.8 * (time.perf_counter() - started), batch_error(visits).max()
    ours = np.append(result.posterior.regions.pip, result.posterior.snps.pip)
    gap = np.abs(visits.mean(axis=(0, 1)) - ours).max()
    print(f"    error {error:.3f} after {took:.1f} s, and within {gap:.3f} of our probabilities")
    return took * error**2


def beside_the_appendix(studies: list[Study]) -> None:
    results = [fit_joint(study, PAPERS) for study in studies]
    ours = {}
    for error in ERRORS:
        seeded = [PAPERS.replace(seed=seed, precision=error) for seed in range(5)]
        ours[error] = [statistics.median(timed_fit(s, one)[0] for one in seeded) for s in studies]
    for woodbury, name in ((False, "as printed"), (True, "with Woodbury's identity")):
        print(f"The appendix's sampler {name}")
        work = np.array([appendix_work(r, woodbury, 15_000 if woodbury else 5000) for r in results])
        for error in ERRORS:
            report(f"  to an error of {error}, by the square-root law", work / error**2)
            report("  ours, with its preparation", ours[error])
            ratio = np.median(work / error**2 / ours[error])
            compare("ours is faster by", ratio, at_least=0 if woodbury else 2000)


def on_the_edge(seed: int, settings: JointSettings) -> Study:
    """The effect at which the cluster's SNP is as likely in as out, found by bisection."""
    low, high, rough = 0.3, 0.9, settings.replace(precision=0.03, max_sweeps=1280)
    for _ in range(14):
        study = papers_size(seed, cluster=(low + high) / 2)
        pip = fit_joint(study, rough).snp_pip[:, CLUSTER_SNP].max()
        if 0.3 < pip < 0.7:
            return study
        low, high = ((low + high) / 2, high) if pip < 0.5 else (low, (low + high) / 2)
    raise AssertionError("No effect leaves the SNP in doubt.")


def main() -> None:
    easy = [papers_size(seed) for seed in STUDIES]
    tight = [papers_size(seed, linkage=0.995, run=9) for seed in STUDIES]
    fit_joint(easy[0])
    for name, settings in (("default", JointSettings()), ("published", PAPERS)):
        usual = time_fits(f"174 x 116 x 81, {name} model", easy, settings)
        linked = time_fits("The same, SNPs tightly linked in nines", tight, settings)
        compare("longer by", linked / usual, at_most=5)
    edge = [on_the_edge(seed, PAPERS) for seed in STUDIES]
    cluster = time_fits("The same, a cluster that stands or falls with a SNP", edge, PAPERS)
    compare("longer by", cluster / usual, at_most=5)
    beside_the_appendix(easy[:3])


if __name__ == "__main__":
    main()
