"""A result's findings, and their probabilities in other fits of the same study."""

import numpy as np
import pandas as pd

from neurolocus.inference.joint.result import JointResult


def findings(result: JointResult) -> pd.DataFrame:
    """Selected regions and SNPs. A SNP that only leads a selected block has the block's pip."""
    pip, names = result.posterior.regions.pip, result.study.features.columns
    chosen = [j for j in result.ranked_regions if j in result.selected_regions]
    rows = [("region", names[j], "", pip[j], "itself") for j in chosen]
    for snp, k in np.argwhere(result.acting.T):
        alone = result.snp_pip[k, snp] > result.snp_cutoff
        value = result.snp_pip[k, snp] if alone else result.block_pip[k, snp]
        name, group = result.data.snp_names[snp], str(result.study.levels[k])
        rows.append(("snp", name, group, value, "itself" if alone else "block"))
    return pd.DataFrame(rows, columns=["kind", "name", "group", "pip", "basis"])
