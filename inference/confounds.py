"""Remove confounds, such as age, sex and site, from brain measures and genotypes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.groups import label_key

POOLING_DF = 10
MOST_R2 = 0.99
_SITE = re.compile(
    r"(?<!compo)(?<!oppo)(?<!para)site|(?<!per)cent(re|er)|scanner|batch|cohort", re.IGNORECASE
)


def names_a_site(column: object) -> bool:
    return _SITE.search(str(column)) is not None and "centered" not in str(column).lower()


def is_categorical(column: pd.Series) -> bool:
    """Text, two values only, or a site given as whole numbers."""
    if column.dtype.kind not in "fiu":
        return True
    whole = bool((column.dropna() % 1 == 0).all())
    return whole and (column.nunique() <= 2 or names_a_site(column.name))


@dataclass(frozen=True)
class Design:
    """How confounds become columns: learned from the training subjects."""

    levels: dict[str, list[str]]
    scales: dict[str, tuple[float, float]]

    @classmethod
    def learn(cls, confounds: pd.DataFrame) -> "Design":
        levels, scales = {}, {}
        for name, column in confounds.items():
            if is_categorical(column):
                levels[str(name)] = sorted({label_key(value) for value in column.tolist()})
            elif np.isinf(column).any():
                raise InputError(f"The confound '{name}' has infinite values.")
            else:
                scales[str(name)] = (column.mean(), column.std(ddof=0) or 1.0)
        return cls(levels, scales)

    def codes(self, confounds: pd.DataFrame, name: str) -> np.ndarray:
        """Each subject's level, or -1 for one that training never saw."""
        places, values = pd.factorize(confounds[name], use_na_sentinel=False)
        keys = [label_key(value) for value in values.tolist()]
        return pd.Index(self.levels[name]).get_indexer(keys)[places]

    def unseen(self, confounds: pd.DataFrame) -> dict[str, list[object]]:
        found = {name: confounds[name][self.codes(confounds, name) < 0] for name in self.levels}
        return {name: values.unique().tolist() for name, values in found.items() if len(values)}

    def standardised(self, confounds: pd.DataFrame, name: str) -> np.ndarray:
        if confounds[name].dtype.kind not in "fiu":
            raise InputError(f"The confound '{name}' held numbers in training, but has text.")
        mean, sd = self.scales[name]
        return (confounds[[name]].to_numpy(float) - mean) / sd

    def matrix(self, confounds: pd.DataFrame) -> np.ndarray:
        columns = [np.ones((len(confounds), 1))]
        columns += [self.standardised(confounds, name) for name in self.scales]
        for name, levels in self.levels.items():
            # Code -1 takes the last row: a level that training never saw counts as the average one.
            rows = np.vstack([np.eye(len(levels)), np.full(len(levels), 1 / len(levels))])
            columns.append(rows[self.codes(confounds, name)])
        return np.hstack(columns)


def orthonormal_basis(matrix: np.ndarray) -> np.ndarray:
    left, values, _ = np.linalg.svd(matrix, full_matrices=False)
    return left[:, values > 1e-9 * values[0]]


def _independent_columns(unit: np.ndarray, freedom: float) -> float:
    """How many independent regions these correlated ones are worth, for judging a variance."""
    gram = unit.T @ unit if unit.shape[1] < len(unit) else unit @ unit.T
    mean_square = np.sum(gram**2) / max(np.trace(gram) ** 2, 1e-300)
    return 1 / max(mean_square - 1 / freedom, 1 / unit.shape[1])


def _level_factors(
    residuals: np.ndarray, member: np.ndarray, freedom: np.ndarray, regions: float
) -> np.ndarray:
    """Each region's is shrunk toward the level's own over all regions: a noisy scanner is noisy
    everywhere, which a small site's few subjects cannot show in any one region."""
    squares, df = member.T @ residuals**2, (freedom @ member)[:, None]
    squares /= np.maximum(squares.sum(axis=0) / freedom.sum(), 1e-300)
    overall = regions * squares.mean(axis=1, keepdims=True) + POOLING_DF
    overall /= regions * df + POOLING_DF
    return np.sqrt((squares + POOLING_DF * overall) / (df + POOLING_DF))


def _log_sd_slopes(
    residuals: np.ndarray, amounts: np.ndarray, freedom: np.ndarray, regions: float
) -> np.ndarray:
    """The regions' common slope plus each one's departure, as far as either exceeds noise."""
    sizes = np.abs(residuals / np.sqrt(np.maximum(freedom, 0.05))[:, None]).clip(max=5)
    sizes = sizes / np.maximum(sizes.mean(axis=0), 1e-150) - 1
    amounts = amounts[:, 0] - amounts.mean()
    squares = max(amounts @ amounts, 1e-12)
    slopes, noise = amounts @ sizes / squares, np.mean(sizes**2) / squares
    common = slopes.mean()
    kept_common = max(0.0, 1 - 2 * noise / regions / max(common**2, 1e-300))
    kept_own = max(0.0, 1 - noise / max(slopes.var(), 1e-300))
    return kept_common * common + kept_own * (slopes - common)


class Adjustment:
    """The regression on confounds, with and without the group labels."""

    def __init__(self, confounds: pd.DataFrame, codes: np.ndarray) -> None:
        self.design = Design.learn(confounds)
        self.confounds = confounds
        self.matrix = self.design.matrix(confounds)
        self.basis = orthonormal_basis(self.matrix)
        people, rank = self.basis.shape
        dummies = np.eye(codes.max() + 1)[codes]
        self.contrasts = orthonormal_basis(dummies - dummies.mean(axis=0))
        left = self.contrasts - self.basis @ (self.basis.T @ self.contrasts)
        u, kept, vt = np.linalg.svd(left, full_matrices=False)
        self.r2 = float(max(0.0, 1 - kept.min() ** 2))
        self.mean_r2 = float(1 - np.mean(kept**2))
        names = listing(confounds.columns)
        if people - rank - left.shape[1] < 3:
            raise InputError(
                f"The confounds {names} take {rank - 1} degrees of freedom, too many for "
                f"{people} subjects. Adjust for fewer, or check that numbers were read as numbers."
            )
        if self.r2 > MOST_R2:
            raise InputError(
                f"The confounds {names} determine the group (R2 = {self.r2:.3f}), so no difference "
                "can be told apart from them. Leave out the confound that follows the diagnosis."
            )
        # The contrasts' part that the confounds leave, turned to lie nearest the contrasts.
        self.free_contrasts = u @ vt
        self.span = np.hstack([self.basis, self.free_contrasts])
        self._left = left
        self.share_left = (people - rank + 1) / people

    def residuals(self, values: np.ndarray) -> np.ndarray:
        return values - self.span @ (self.span.T @ values)

    def keeping_groups(self, values: np.ndarray) -> np.ndarray:
        """Residuals, plus each group's adjusted difference shrunk by sqrt(1 - R2).

        A plain comparison of the groups then has the t statistic of the full regression.
        """
        return self.residuals(values) + self.contrasts @ (self.free_contrasts.T @ values)

    def slopes(self, values: np.ndarray) -> np.ndarray:
        """Coefficients on the confounds alone, which a subject of unknown group can use."""
        return np.linalg.lstsq(self.matrix, values, rcond=1e-9)[0]

    def less_confounds(self, design: np.ndarray, new: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`new`, less what its `design` predicts by the slopes of the training `values`."""
        return new - design @ self.slopes(values)

    def spreads(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """How each confound changes each region's residual SD.

        A categorical one has a factor per level, and a numeric one a slope of log SD.
        """
        residuals = self.residuals(values)
        residuals /= np.maximum(residuals.std(axis=0), 1e-150)
        freedom = 1 - (self.basis**2).sum(axis=1) - (self.free_contrasts**2).sum(axis=1)
        regions = _independent_columns(residuals, freedom.sum())
        spreads: dict[str, np.ndarray] = {}
        for name in [*self.design.levels, *self.design.scales]:
            if name in self.design.levels:
                member = np.eye(len(self.design.levels[name]))[
                    self.design.codes(self.confounds, name)
                ]
                spreads[name] = _level_factors(residuals, member, freedom, regions)
            else:
                amounts = self.design.standardised(self.confounds, name).clip(-3, 3)
                spreads[name] = _log_sd_slopes(residuals, amounts, freedom, regions)
            residuals = self.rescaled(residuals, self.confounds, {name: spreads[name]})
        return spreads

    def rescaled(
        self, values: np.ndarray, confounds: pd.DataFrame, spreads: dict[str, np.ndarray]
    ) -> np.ndarray:
        for name, spread in spreads.items():
            if name in self.design.levels:
                # Code -1, a level that training never saw, takes the added row.
                factors = np.pad(spread, [(0, 1), (0, 0)], constant_values=1)
                values = values / factors[self.design.codes(confounds, name)]
            else:
                values = values / np.exp(
                    self.design.standardised(confounds, name).clip(-3, 3) * spread
                )
        return values

    def without_confounds_only(self, values: np.ndarray) -> np.ndarray:
        """Remove the confounds' part of the full regression, and keep the groups' part whole."""
        effects = np.linalg.lstsq(self._left, values, rcond=None)[0]
        return self.residuals(values) + self.contrasts @ effects
