"""How often chance gives findings as strong: refit with labels, or genotypes, shuffled."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from neurolocus.inference.groups import label_key
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import Answer, Task, fingerprint
from neurolocus.inference.validation.findings import findings
from neurolocus.inference.validation.folds import site_column, units
from neurolocus.inference.validation.quick import finished, fit_steps

SHUFFLED = {"labels": "region", "genotypes": "snp"}


def exchange(study: Study, what: str, rng: np.random.Generator) -> np.ndarray:
    """The row that each subject takes its label or genotypes from.

    Whole families trade places with others of their size. Both stay within a site, whose
    scanner and ancestry go together, and genotypes also within a group.
    """
    strata = study.codes * (what == "genotypes")
    if (sites := site_column(study)) is not None:
        strata += len(study.levels) * pd.factorize(sites.map(label_key, na_action="ignore"))[0]
    unit_of = units(study)[0]
    order = np.lexsort((rng.random(len(strata)), strata, unit_of))
    alike: dict[bytes, list[np.ndarray]] = {}
    for rows in np.split(order, np.flatnonzero(np.diff(unit_of[order])) + 1):
        alike.setdefault(strata[rows].tobytes(), []).append(rows)
    source = np.empty(len(strata), int)
    for families in map(np.array, alike.values()):
        source[families] = rng.permutation(families)
    # Members keep their place only by chance, so sibling pairs can swap labels too.
    if what == "labels":
        source[order] = source[np.lexsort((rng.random(len(strata)), strata, unit_of))]
    return source


def _strongest(result: JointResult, what: str) -> np.ndarray:
    """The highest probability of one item, and of one block."""
    if what == "labels":
        return np.repeat(result.posterior.regions.pip.max(), 2)
    return np.array([np.nan_to_num(p).max(initial=0) for p in (result.snp_pip, result.block_pip)])


def shuffled_fit(study: Study, settings: JointSettings, what: str, number: int) -> Answer:
    rng = np.random.default_rng([settings.seed, list(SHUFFLED).index(what), number])
    rows, study = exchange(study, what, rng), study.with_quality(study.quality)
    name = "groups" if what == "labels" else "genotypes"
    setattr(study, name, getattr(study, name).take(rows).set_axis(study.features.index))
    # Thresholds are the reader's, so SNPs count whichever regions pass.
    settings = settings.replace(threshold=0, fdr=None)
    return {
        "strongest": _strongest(finished(fit_steps(joint_data(study, settings), settings)), what)
    }


class PermutationTasks:
    def __init__(self, key: str, study: Study, result: JointResult, count: int) -> None:
        self.result, settings = result, result.settings
        self.tasks: dict[str, Task] = {}
        self._keys: dict[str, list[str]] = {}
        # Where no SNP was assessed, there is no real probability for shuffles to match.
        for what in list(SHUFFLED)[: 1 + result.assessed.any()] if count else ():
            names = [fingerprint("shuffle", key, settings.fitting(), what, n) for n in range(count)]
            self._keys[what] = names
            for number, name in enumerate(names):
                self.tasks[name] = partial(shuffled_fit, study, settings, what, number)

    def tables(self, answers: Mapping[str, Answer]) -> dict[str, pd.DataFrame]:
        """Each shuffle's strongest probability, and for each finding how often chance reaches it.

        Comparing with each shuffle's maximum allows for every region or SNP that was tried.
        """
        if not self._keys:
            return {}
        found, shuffles, summary = findings(self.result).assign(p=np.nan), [], []
        for what, names in self._keys.items():
            strongest = np.array([answers[name]["strongest"] for name in names])

            def p_value(pip: float, block: bool = False, chance: np.ndarray = strongest) -> float:
                return (1 + np.sum(chance[:, int(block)] >= pip - 1e-12)) / (1 + len(chance))

            for row in found[found["kind"] == SHUFFLED[what]].itertuples():
                found.loc[row.Index, "p"] = p_value(row.pip, row.basis == "block")
            observed = _strongest(self.result, what)[0]
            summary.append((what, len(names), observed, p_value(observed)))
            shuffles.append(pd.DataFrame({"shuffled": what, "strongest": strongest[:, 0]}))
        return {
            "permutations": pd.DataFrame(summary, columns=["shuffled", "times", "strongest", "p"]),
            "shuffles": pd.concat(shuffles, ignore_index=True),
            "chance": found,
        }
