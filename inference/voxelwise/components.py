"""Generalised principal components of one region, from subject-by-subject products."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse


class Components(NamedTuple):
    scores: np.ndarray  # freedom by components; orthonormal
    shares: np.ndarray  # of the whole trace


def _structure(gram: np.ndarray) -> float:
    """How far a Gram matrix is from that of white noise."""
    return float(np.linalg.norm(gram - np.trace(gram) / len(gram) * np.eye(len(gram))))


class Region:
    """`z` is a region's voxels in the space that the confounds leave: freedom by voxels."""

    def __init__(self, z: np.ndarray, edges: np.ndarray) -> None:
        self.z, self.edges = z, edges

    @cached_property
    def identity(self) -> np.ndarray:
        return self.z @ self.z.T

    @cached_property
    def laplacian(self) -> np.ndarray:
        by_voxel = np.ascontiguousarray(self.z.T)
        steps = by_voxel[self.edges[:, 0]] - by_voxel[self.edges[:, 1]]
        return steps.T @ steps

    @property
    def balanced(self) -> np.ndarray:
        terms = [g / s for g in (self.laplacian, self.identity) if (s := _structure(g)) > 0]
        return sum(terms, start=0 * self.identity)

    @property
    def smoother(self) -> np.ndarray:
        """Each voxel is replaced by its mean with its neighbours."""
        size = self.z.shape[1]
        links = sparse.csr_array((np.ones(len(self.edges)), tuple(self.edges.T)), (size, size))
        near = links + links.T + sparse.eye_array(size)
        smooth = near @ self.z.T / near.sum(axis=1)[:, None]
        return smooth.T @ smooth

    @property
    def laplacian_and_mean(self) -> np.ndarray:
        total = self.z.sum(axis=1)
        return self.laplacian + 12 * np.outer(total, total) / self.z.shape[1]

    def components(self, operator: str, share: float) -> Components:
        if self.z.shape[1] == 1:
            return Components(self.z / np.linalg.norm(self.z), np.ones(1))
        gram = getattr(self, operator)
        # Scattered voxels have no neighbours for an operator to work on.
        values, vectors = np.linalg.eigh(gram if np.trace(gram) > 0 else self.identity)
        shares = values[::-1] / values.sum()
        count = min(np.sum(np.cumsum(shares) < share - 1e-12) + 1, np.sum(shares > 1e-12))
        return Components(np.ascontiguousarray(vectors[:, ::-1][:, :count]), shares[:count])
