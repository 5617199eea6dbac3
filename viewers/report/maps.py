"""Slices for the analyses that give a signed value per voxel."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from neurolocus.inference.atlas import Atlas, Volume
from neurolocus.viewers.figures import brains
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.link import Link
from neurolocus.viewers.report.account import Account
from neurolocus.viewers.report.scroller import Scroller
from neurolocus.viewers.slices import SIGNED, Slices

SOLID, PALE = 0.95, 0.85
LEVELS, FEW_LEVELS, MANY_VOXELS = 24, 8, 100_000  # colours per sign: more would swell the file


class Overlay(NamedTuple):
    values: np.ndarray
    opacity: np.ndarray
    affine: np.ndarray

    def paint(self, scale: brains.Scale) -> brains.Paint:
        volumes = (Volume(array, self.affine) for array in (self.values, self.opacity))
        return brains.map_paint(next(volumes), next(volumes), scale)


def add_maps(
    account: Account, whole: Overlay, leading: Sequence[tuple[np.ndarray, Overlay | brains.Paint]],
    atlas: Atlas | None, meaning: str, scale_title: str,
) -> None:  # fmt: skip
    """`leading` has a point and what to draw for each of the first findings."""
    shown = np.where(whole.opacity > 0, np.nan_to_num(whole.values), 0)
    limit = float(np.abs(shown).max()) or 1.0
    scale = brains.Scale(scale_title, SIGNED, -limit, limit)
    spots = []
    for place, (point, drawn) in enumerate(leading):
        paint = drawn.paint(scale) if isinstance(drawn, Overlay) else drawn
        spots.append(brains.Spot(f"{place + 1}. {account.findings[place].name}", point, paint))
    meaning = meaning if shown.any() else "Nothing passed the test, so nothing is coloured."
    if spots:
        caption = f"The leading findings on a standard brain, whose left is on the left. {meaning}"
        account.strip = Picture("regions", caption, partial(brains.strip, spots), account.simulated)
    montage = partial(brains.montage, whole.paint(scale), scale, [s.point[2] for s in spots])
    caption = f"From the base of the brain to its top. {meaning}"
    account.montage = Picture("brain", caption, montage, account.simulated)

    def fill(slices: Slices, link: Link) -> None:
        step = limit / (LEVELS if np.count_nonzero(shown) < MANY_VOXELS else FEW_LEVELS)
        # Away from 0, so that a faint voxel stays on the map.
        slices.show_map(
            Volume(np.sign(shown) * np.ceil(np.abs(shown) / step - 1e-4) * step, whole.affine)
        )

    caption = f"{scale_title}. {meaning}" if shown.any() else meaning
    account.scroller = Scroller(caption, atlas, fill, [(s.title, s.point) for s in spots])
