"""Other values of e, f, h and w worth trying, around the current ones."""

import numpy as np

from neurolocus.inference.joint.model import MOST_EXPECTED_SNPS, JointData
from neurolocus.inference.joint.settings import JointSettings

PRIORS = ("e", "f", "h", "w")


def current_priors(data: JointData, settings: JointSettings) -> dict[str, float]:
    w = settings.common_w(len(data.snp_names))
    return {"e": settings.e, "f": settings.f, "h": settings.h, "w": w}


def prior_ranges(data: JointData, settings: JointSettings, points: int) -> dict[str, list[float]]:
    """`points` values for each setting that has an effect, the current value among them."""
    now, snps = current_priors(data, settings), len(data.snp_names)
    steps = np.linspace(-1, 1, points)
    ranges = {"e": np.clip(now["e"] + 2 * steps, -50, 50)}
    if data.network is not None:
        ranges["f"] = np.linspace(0, max(1.0, now["f"]), points)
    if snps:
        ranges["h"] = np.clip(now["h"] * 4.0**steps, 1e-6, 1e6)
        most = max(now["w"], min(0.5, 0.95 * MOST_EXPECTED_SNPS / snps))
        ranges["w"] = np.minimum(now["w"] * 4.0**steps, most)
    rounded = {name: {float(f"{value:.3g}") for value in values} for name, values in ranges.items()}
    return {
        name: sorted(values - {float(f"{now[name]:.3g}")} | {now[name]})
        for name, values in rounded.items()
    }


def variations(
    data: JointData, settings: JointSettings, points: int
) -> list[tuple[str, JointSettings]]:
    """The current settings, named "", then each with one of e, f, h and w changed."""
    now = current_priors(data, settings)
    return [("", settings)] + [
        (name, settings.replace(**{name: value}, **({"w_beta": None} if name == "w" else {})))
        for name, values in prior_ranges(data, settings, points).items()
        for value in values
        if value != now[name]
    ]
