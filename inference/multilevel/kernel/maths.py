"""The normal tail, in a form that lets loops vectorise."""

from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from neurolocus.inference.compiling import inlined
from neurolocus.inference.elementary import polynomial

# The normal tail times exp(z²/2) / t is smooth in t = 4 / (4 + z), all the way to infinity.
_MILLS = tuple(
    Chebyshev.interpolate(lambda t: erfcx((4 / t - 4) / 2**0.5) / (2 * t), 11, domain=[0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
    .tolist()
)


@inlined
def mills(z: float) -> float:
    """The normal tail beyond z >= 0, divided by exp(-z²/2)."""
    t = 4 / (4 + z)
    return t * polynomial(_MILLS, t)
