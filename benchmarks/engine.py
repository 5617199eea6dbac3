"""Time the joint model from Python and from the command line, with warm caches."""

import tempfile
from pathlib import Path

import numpy as np
from timing import neurolocus, report, seconds

from neurolocus.inference import JointSettings, Study, demo_study, fit_joint
from neurolocus.inference.simulate import linked_genotypes

from studies import equicorrelated, table, two_groups  # isort: skip


def planted(people: int, regions: int, snps: int, differing: int = 5) -> Study:
    rng = np.random.default_rng(people + regions + snps)
    groups, genotypes = two_groups(people // 2, people // 2), linked_genotypes(rng, people, snps)
    x = equicorrelated(rng, people, regions, 0.4)
    x[:, :differing] += ((groups == "patient") + 0.6 * genotypes.iloc[:, 7]).to_numpy()[:, None]
    return Study(table(x), groups, genotypes)


def time_fit(name: str, study: Study, target: float | None = None, **settings: object) -> None:
    seeds = iter(range(5))

    def fit() -> None:
        assert fit_joint(study, JointSettings(seed=next(seeds), **settings)).converged

    report(name, seconds(fit, 5 if target else 3), target)


def main() -> None:
    demo = demo_study()
    fit_joint(demo)
    time_fit("Fit, demo: 210 x 116 x 81", demo, 0.25)
    time_fit("Fit, demo, published model", demo, 0.25, model="published")
    time_fit("Fit, demo, w = 0.5", demo, w=0.5)
    time_fit("Fit, 200 x 116 x 5,000", planted(200, 116, 5000))
    time_fit("Fit, 2,000 x 1,000 x 1,000", planted(2000, 1000, 1000))
    time_fit("Fit, 60 of 68 regions differ, 1,000 people", planted(1000, 68, 81, 60), 2)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        neurolocus("demo", folder)
        joint = ("joint", "--config", folder, "--out", folder / "result", "--overwrite")
        for command, target in ((("--help",), 0.3), (joint, 3)):
            report(f"neurolocus {command[0]}", seconds(lambda c=command: neurolocus(*c), 3), target)


if __name__ == "__main__":
    main()
