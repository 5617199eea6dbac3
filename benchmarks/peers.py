"""SNP selection beside GEMMA and susieR, and model averaging beside R's BMS."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import compare, report, seconds

from neurolocus.inference import JointSettings, Study, VoxelwiseSettings, fit_joint, fit_voxelwise
from neurolocus.inference.diagnostics import batch_error
from neurolocus.inference.running import threads
from neurolocus.inference.simulate import linked_genotypes

from studies import table, two_groups  # isort: skip

PLANTED = {700: 0.9, 2500: 0.7, 4100: 0.5}
GEMMA_STEPS = 300_000
SUSIE = """
data <- unname(as.matrix(read.table("data.txt"))) * 1.0
# Probabilities alone: credible sets would take it longer.
took <- system.time(fit <- susieR::susie(data[, -1], data[, 1], coverage = NULL))
cat(took[["elapsed"]], susieR::susie_get_pip(fit))
"""
BMS = """
data <- read.table("data.txt")
took <- system.time(fit <- BMS::bms(
    data, burn = 1000, iter = 3e5, g = "BRIC", mprior = "uniform", nmodel = 0, user.int = FALSE))
cat(took[["elapsed"]], coef(fit, order.by.pip = FALSE)[, "PIP"])
"""


def rscript_with(package: str) -> str | None:
    """NEUROLOCUS_RSCRIPT, the one that `make peers` installs, or the one on the PATH."""
    places = (os.environ.get("NEUROLOCUS_RSCRIPT"), f"{sys.prefix}/peers/bin/Rscript", "Rscript")
    for path in filter(None, (shutil.which(place) for place in places if place)):
        if not subprocess.run([path, "-e", f"library({package})"], capture_output=True).returncode:
            return path
    print(f"Skipped: R's {package} is missing. `make peers` installs it.")
    return None


def run_r(rscript: str, code: str, data: np.ndarray) -> tuple[float, np.ndarray]:
    """The seconds inside R's call, and the inclusion probabilities."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "data.txt", data, "%.10g")
        (Path(folder) / "peer.R").write_text(code)
        done = subprocess.run([rscript, "peer.R"], cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    took, *pip = map(float, done.stdout.split())
    return took, np.array(pip)


def gemma_chain(folder: Path, snps: int, seed: int) -> np.ndarray:
    """Means of 20 batches of draws."""
    options = f"-g g.txt -p y.txt -bslmm 1 -w 10000 -s {GEMMA_STEPS} -seed {seed} -o {seed}"
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = ["gemma", *options.split()]
    subprocess.run(command, cwd=folder, env=one_thread, check=True, capture_output=True)
    lines = (folder / "output" / f"{seed}.gamma.txt").read_text().splitlines()[1:]
    visits = np.zeros((20, snps + 1))
    for number, line in enumerate(lines):
        visits[20 * number // len(lines), np.array(line.split(), int)] += 20 / len(lines)
    return visits[:, 1:]  # 0 pads its rows


def run_gemma(y: np.ndarray, z: np.ndarray) -> tuple[float, np.ndarray, float]:
    """Two chains at once: seconds, probabilities, and their worst Monte Carlo error."""
    with tempfile.TemporaryDirectory() as name:
        np.savetxt(Path(name) / "y.txt", y)
        rows = (f"s{r}, A, G, {', '.join(map(str, counts))}\n" for r, counts in enumerate(z.T))
        (Path(name) / "g.txt").write_text("".join(rows))
        started = time.perf_counter()
        visits = np.array(
            list(threads(2).map(partial(gemma_chain, Path(name), z.shape[1]), (1, 2)))
        )
    return time.perf_counter() - started, visits.mean(axis=(0, 1)), batch_error(visits).max()


def select_snps(seed: int, rscript: str | None, with_gemma: bool) -> None:
    rng, groups = np.random.default_rng(seed), two_groups(100, 100)
    snps = linked_genotypes(rng, 200, 5000)
    z = snps.to_numpy()
    y = rng.standard_normal(200) + z[:, list(PLANTED)] @ list(PLANTED.values())
    # The peers know no groups, so they get the region without its group difference.
    study, results = Study(pd.DataFrame({"r": y + 2 * (groups == "patient")}), groups, snps), []

    def fit() -> None:
        results.append(fit_joint(study, JointSettings(seed=len(results))))
        assert results[-1].converged and results[-1].assessed.any()

    def found(pip: np.ndarray) -> str:
        """Each planted SNP's probability, with that of its two linked neighbours."""
        return ", ".join(f"{pip[snp // 3 * 3 :][:3].sum():.2f}" for snp in PLANTED)

    ours = report(f"SNP selection, 200 x 1 x 5,000, study {seed + 1}", seconds(fit, 5))
    print(f"  planted SNPs: {found(results[0].snp_pip.mean(axis=0))}")
    if rscript:
        took, pip = run_r(rscript, SUSIE, np.column_stack([y, z]))
        compare(f"susieR ({found(pip)}) takes {took:.2f} s, or", took / ours, at_least=2)
    if with_gemma:
        took, pip, error = run_gemma(y, z)
        name = f"GEMMA ({found(pip)}) is at an error of {error:.3f} after {took:.1f} s, or"
        compare(name, took / ours, at_least=2)


def average_models(rscript: str | None, responses: int = 2016, people: int = 100) -> None:
    rng = np.random.default_rng(0)
    x = np.hstack([linked_genotypes(rng, people, 21, 0.7), rng.standard_normal((people, 3))])
    slopes = 0.4 * rng.standard_normal((24, responses)) * (rng.random((24, responses)) < 0.1)
    y = x @ slopes + rng.standard_normal((people, responses))
    study, results = Study(table(y), covariates=table(x, "c")), []
    settings = VoxelwiseSettings(precision=0.01)
    times = seconds(lambda: results.append(fit_voxelwise(study, settings)), 3)
    ours = report("Model averaging, 2,016 responses, 24 covariates", times)
    few = Study(table(y[:, :64]), covariates=table(x, "c"))
    exact = fit_voxelwise(few, VoxelwiseSettings(exact=True)).arrays["pip"]
    worst = np.abs(results[0].arrays["pip"][:64] - exact).max(axis=1)
    print(f"  a response's worst error against enumeration: {worst.mean():.4f} on average")
    if rscript:
        runs = [run_r(rscript, BMS, np.column_stack([y[:, j], x])) for j in range(3)]
        each = statistics.median(took for took, _ in runs)
        worst = np.abs([pip for _, pip in runs] - exact[:3]).max(axis=1)
        print(f"  BMS takes {each:.1f} s a response, for a worst error of {worst.mean():.4f}")
        compare("on two cores it would take", each * responses / 2 / ours, at_least=2500)


def main() -> None:
    susie, gemma = rscript_with("susieR"), bool(shutil.which("gemma"))
    if not gemma:
        print("Skipped: GEMMA is missing. `make peers` installs it.")
    for seed in range(3):
        select_snps(seed, susie, gemma and seed == 0)
    average_models(rscript_with("BMS"))


if __name__ == "__main__":
    main()
