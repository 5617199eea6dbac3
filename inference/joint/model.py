"""Turn a prepared study and settings into the sampler's arrays."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from neurolocus.inference.columns import column_chunks
from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.genetics import linked_blocks
from neurolocus.inference.joint.grams import build_grams
from neurolocus.inference.joint.kernel.arrays import Grams, Network, Prior, no_modes
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.prepared import Prepared

LEAST_CARRIERS = 10
MOST_EXPECTED_SNPS = 200


def sparse_network(weights: np.ndarray | None, regions: int) -> Network:
    dense = np.zeros((regions, 0)) if weights is None else weights
    rows, columns = np.nonzero(dense)
    start = np.searchsorted(rows, np.arange(regions + 1))
    return Network(start, np.ascontiguousarray(columns), dense[rows, columns])


class JointData(Prepared):
    """What the joint model needs of a study whatever its priors, so sliders reuse it."""

    @cached_property
    def block_of(self) -> np.ndarray:
        return linked_blocks(self.z)

    @cached_property
    def enough_carriers(self) -> np.ndarray:
        return self.carriers >= LEAST_CARRIERS

    @cached_property
    def sparse_network(self) -> Network:
        return sparse_network(self.network, self.values.shape[1])

    @cached_property
    def grams(self) -> Grams:
        return build_grams(self)


def snp_priors(data: JointData, settings: JointSettings) -> np.ndarray:
    """Each SNP's w."""
    names = data.snp_names
    if settings.w_beta:
        if settings.w or settings.w_by_snp:
            raise InputError("Give w or w_beta, not both: with w_beta, w is learned.")
        if not all(isinstance(shape, int | float) and shape > 0 for shape in settings.w_beta):
            raise InputError(f"w_beta must be two positive numbers, not {settings.w_beta}.")
    w = np.full(len(names), settings.common_w(len(names)))
    if given := settings.w_by_snp:
        failed = {item.name for item in data.study.exclusions if item.kind == "snp"}
        if unknown := [name for name in given if name not in names and name not in failed]:
            raise InputError(f"w is given for {listing(unknown)}, which the study does not have.")
        if wrong := [n for n, v in given.items() if not (isinstance(v, float) and 0 < v < 1)]:
            raise InputError(f"w must be above 0 and below 1, and is not for {listing(wrong)}.")
        w = np.array([given.get(name, usual) for name, usual in zip(names, w, strict=True)])
    if w.sum() > MOST_EXPECTED_SNPS * (1 + 1e-9):
        raise InputError(
            f"This w expects {w.sum():.0f} of {len(w):,} SNPs to act, and the model takes at most "
            f"{MOST_EXPECTED_SNPS}. Set w to {MOST_EXPECTED_SNPS / len(w) * 0.99:.2g} or less."
        )
    return w


def _jump_cdf(grams: Grams, settings: JointSettings) -> np.ndarray:
    """Favour the SNPs that would bring the most regions with them."""
    power = settings.a + grams.people[:, None, None] / 2
    gain = np.empty(grams.zx.shape[1])
    for snps in column_chunks(grams.x_mean.size, len(gain)):
        pivot = (grams.z_spread[:, snps] + 1 / settings.h)[:, :, None]
        explained = grams.zx[:, snps] ** 2 / (pivot * (2 * settings.b + grams.x_spread[:, None]))
        left = np.log1p(-explained.clip(max=1 - 1e-12))
        factor = np.maximum(-0.5 * np.log(settings.h * pivot) - power * left, 0).sum(axis=0)
        gain[snps] = np.logaddexp(0, settings.e + factor).sum(axis=1)
    weights = np.log1p(gain - gain.min()) ** 4
    weights += weights.mean() / 4 + 1e-9
    return np.cumsum(weights) / weights.sum()


def block_layout(data: JointData, moves_with: np.ndarray) -> dict[str, Any]:
    """The fields of a Prior that say which SNPs move together."""
    sizes = np.bincount(moves_with, minlength=data.block_of.max(initial=-1) + 1)
    return {
        "block_start": np.concatenate([[0], np.cumsum(sizes)]),
        "block_snps": np.lexsort((data.block_of, moves_with)),
        "block_of": moves_with,
    }


def build_prior(data: JointData, settings: JointSettings) -> Prior:
    a, b, count = settings.a, settings.b, data.grams.people
    robust = settings.model == "robust"
    constant = sum(math.lgamma(a + n / 2) for n in count) - math.lgamma(a + count.sum() / 2)
    constant += (len(count) - 1) * (a * math.log(b) - math.lgamma(a))
    w_alpha, w_beta = settings.w_beta or (0, 0)
    assessed = data.enough_carriers | (not robust)
    return Prior(
        robust=robust,
        e=float(settings.e),
        f=float(settings.f),
        h=float(settings.h),
        a=float(a),
        b=float(b),
        tau_shape=settings.d / 2,
        tau_scale=float(settings.h1 * settings.c),
        w_alpha=float(w_alpha),
        w_beta=float(w_beta),
        gamma_constant=constant,
        network=data.sparse_network,
        assessed=assessed,
        assessed_in=np.bincount(assessed.sum(axis=0), minlength=len(count) + 1),
        reported_block=data.block_of,
        **block_layout(data, data.block_of),
        modes=no_modes(data.values.shape[1]),
        jump_cdf=np.empty(0)
        if robust or not data.block_of.size
        else _jump_cdf(data.grams, settings),
    )
