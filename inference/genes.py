"""Summarise each gene's SNPs by their first principal components."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurolocus.inference.columns import Columns

SHARE_KEPT = 0.8
MOST_COMPONENTS = 3


@dataclass(frozen=True)
class GeneSummaries:
    names: pd.Index
    members: list[np.ndarray]  # per summary, its SNPs' columns
    loadings: list[np.ndarray]

    @classmethod
    def learn(cls, z: Columns, snps: pd.Index, genes: pd.DataFrame) -> "GeneSummaries":
        """From centred dosages. A SNP in no gene stays as it is."""
        places = pd.Series(snps.get_indexer(genes["snp"]), genes["gene"])
        places = places[places >= 0]
        names, members, loadings = [], [], []
        for gene, part in places.groupby(level=0, sort=False):
            columns = np.unique(part)
            _, values, axes = np.linalg.svd(z[:, columns], full_matrices=False)
            share = np.cumsum(values**2) / max(np.sum(values**2), 1e-300)
            for number, axis in enumerate(
                axes[: min(1 + np.sum(share < SHARE_KEPT), MOST_COMPONENTS)]
            ):
                lead = np.abs(axis).round(9).argmax()
                # On its lead SNP's scale and sign, so that h and the effects mean much the same.
                scale = np.linalg.norm(z[:, columns[lead]]) / max(values[number], 1e-300)
                names.append(f"{gene}_PC{number + 1}")
                members.append(columns)
                loadings.append(axis * np.sign(axis[lead]) * scale)
        for column in np.setdiff1d(np.arange(len(snps)), places):
            names.append(snps[column])
            members.append(np.array([column]))
            loadings.append(np.ones(1))
        return cls(pd.Index(names), members, loadings)

    def scores(self, z: Columns) -> np.ndarray:
        pairs = zip(self.members, self.loadings, strict=True)
        return np.column_stack([z[:, columns] @ loading for columns, loading in pairs])

    def weighted(self, per_snp: Columns) -> np.ndarray:
        """Average the columns over each summary's SNPs, by their share of it."""
        pairs = zip(self.members, self.loadings, strict=True)
        return np.stack([per_snp[:, c] @ (v**2 / max(v @ v, 1e-300)) for c, v in pairs], axis=-1)
