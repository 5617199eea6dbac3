"""The prior network between regions."""

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.tables import column_key

MEAN_NEIGHBOURS = 5


def nearest_network(centroids: np.ndarray) -> np.ndarray:
    """Join the nearest pairs, to a mean of five neighbours. A NaN centroid joins nothing."""
    distance = np.linalg.norm(centroids[:, None] - centroids[None], axis=2)
    np.fill_diagonal(distance, np.nan)
    pairs = np.sort(distance[np.isfinite(distance)])
    if not len(pairs):
        return np.zeros_like(distance)
    wanted = MEAN_NEIGHBOURS * np.isfinite(centroids[:, 0]).sum()
    return (distance <= pairs[min(wanted, len(pairs)) - 1]).astype(float)


def checked_network(weights: pd.DataFrame, regions: pd.Index, source: str) -> pd.DataFrame:
    """A user's weights in the order of `regions`, with a zero diagonal."""
    spelling = {column_key(name): name for name in regions}

    def respelled(name: object) -> str:
        return str(name) if str(name) in regions else spelling.get(column_key(str(name)), str(name))

    weights = weights.rename(index=respelled, columns=respelled)
    absent = [name for name in regions if name not in weights.index or name not in weights.columns]
    if absent or weights.index.has_duplicates or weights.columns.has_duplicates:
        problem = f"it lacks {listing(absent)}" if absent else "a name is repeated"
        raise InputError(
            f"{source} needs one row and one column per region, but {problem}. Put the regions' "
            "names in its first row and its first column."
        )
    values = weights.loc[regions, regions].to_numpy(copy=True)
    np.fill_diagonal(values, 0.0)
    for wrong, cause in (
        (np.isnan(values), "is missing. Write 0 for no link"),
        (values < 0, "is negative. Weights must be 0 or more"),
        (~np.isclose(values, values.T), "differs from its mirror. Make the table symmetric"),
    ):
        if wrong.any():
            row, column = regions[np.argwhere(wrong)[0]]
            raise InputError(f"{source}: the weight in row '{row}', column '{column}' {cause}.")
    return pd.DataFrame((values + values.T) / 2, regions, regions)
