"""The sampler's sums of products: from dense genotypes, or straight from packed calls."""

import math
from typing import NamedTuple

import numpy as np

from neurolocus.inference.columns import column_chunks
from neurolocus.inference.confounds import orthonormal_basis
from neurolocus.inference.joint.kernel.arrays import Grams, PackedSnps
from neurolocus.inference.packed import COPIES, PackedCalls
from neurolocus.inference.prepared import Prepared


class _Centred(NamedTuple):
    """Columns as rows, with subjects in group order, centred within each group and scaled."""

    whole: np.ndarray
    parts: list[np.ndarray]
    mean: np.ndarray
    spread: np.ndarray


class _SnpSums(NamedTuple):
    z_mean: np.ndarray
    z_spread: np.ndarray
    zx: np.ndarray
    z: np.ndarray
    packed: PackedSnps


def _within_groups(data: Prepared, matrix: np.ndarray) -> _Centred:
    whole = np.ascontiguousarray(matrix[np.argsort(data.codes, kind="stable")].T)
    parts = np.split(whole, np.cumsum(data.study.group_sizes)[:-1], axis=1)
    means = np.array([part.mean(axis=1) for part in parts])
    for part, mean in zip(parts, means, strict=True):
        part -= mean[:, None]
        part *= math.sqrt(data.share_left)
    return _Centred(whole, parts, means, np.array([np.einsum("ij,ij->i", p, p) for p in parts]))


def _dense_sums(data: Prepared, x: _Centred) -> _SnpSums:
    z = _within_groups(data, data.for_selection.z[:, :])
    zx = np.array([snps @ regions.T for snps, regions in zip(z.parts, x.parts, strict=True)])
    words, no_parts = np.empty((0, 0), np.int64), np.empty((0, 0, 0))
    unused = PackedSnps(words, np.empty(0, np.int64), words, np.empty(0), 1.0, no_parts, no_parts)
    return _SnpSums(z.mean, z.spread, zx, z.whole, unused)


def _adjusted_span(data: Prepared) -> np.ndarray:
    """Subjects by groups by axes: each group's basis of all that centring and confounds change."""
    span = data.adjustment.span if data.adjustment else np.ones((len(data.codes), 1))
    bases = np.zeros((len(span), len(data.study.levels), span.shape[1]))
    for k in range(bases.shape[1]):
        basis = orthonormal_basis(span[data.codes == k])
        bases[data.codes == k, k, : basis.shape[1]] = basis
    return bases


def _packed_sums(data: Prepared, calls: PackedCalls, x: _Centred) -> _SnpSums:
    """Adjustment changes a SNP only within a few axes, so raw counts serve for all the rest."""
    bases, scale, fill = _adjusted_span(data), math.sqrt(data.share_left), 2 * data.frequency
    (people, groups, axes), regions = bases.shape, len(x.whole)
    flat = bases.reshape(people, -1) - bases.reshape(people, -1).mean(axis=0)
    image = _within_groups(data, data.adjustment.keeping_groups(flat) if data.adjustment else flat)
    members = [calls[data.codes == k] for k in range(groups)]
    own = [bases[data.codes == k, k] for k in range(groups)]
    x_inside = [part @ basis for part, basis in zip(x.parts, own, strict=True)]

    zx, removed = np.empty((groups, len(fill), regions)), np.empty((groups, len(fill), axes))
    values = np.where(np.isnan(COPIES), fill[:, None], COPIES)
    for k, basis in enumerate(own):
        right = scale * np.hstack([x.parts[k].T - basis @ x_inside[k].T, basis])
        for snps in column_chunks(len(basis), len(fill)):
            products = members[k].decoded(snps, values[snps]).T @ right
            zx[k, snps], removed[k, snps] = products[:, :regions], products[:, regions:]
    raw = np.hstack(list(removed)) / scale
    restored = np.array(
        [raw @ (part @ basis) for part, basis in zip(image.parts, own, strict=True)]
    )
    spread = (restored**2 - removed**2).sum(axis=2)
    for k, member in enumerate(members):
        for snps in column_chunks(regions, len(fill)):
            zx[k, snps] += restored[k, snps] @ x_inside[k].T
        gaps = len(member) - member.copies.sum(axis=0)
        spread[k] += data.share_left * (member.copies[1] + 4 * member.copies[2] + gaps * fill**2)

    masks = np.array([calls.mask(data.codes == k) for k in range(groups)])
    packed = PackedSnps(calls.words, calls.snps, masks, fill, data.share_left, removed, restored)
    return _SnpSums(image.mean @ raw.T, spread.clip(min=0), zx, np.empty((0, 0)), packed)


def build_grams(data: Prepared) -> Grams:
    sizes, x = data.study.group_sizes, _within_groups(data, data.for_selection.x)
    if isinstance(data.dosages, PackedCalls) and not data.genes:
        snps = _packed_sums(data, data.dosages, x)
    else:
        snps = _dense_sums(data, x)
    needed = x.parts if len(data.snp_names) else [part[:0] for part in x.parts]
    return Grams(
        people=sizes * data.share_left,
        x_mean=x.mean,
        x_spread=x.spread,
        xx=np.array([part @ part.T for part in needed]),
        group_start=np.concatenate([[0], np.cumsum(sizes)]),
        **snps._asdict(),
    )
