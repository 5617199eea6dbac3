"""exp and log without calls to libm, which would keep a kernel's loops from vectorising."""

import math

import numpy as np

from neurolocus.inference.compiling import inlined

_LN2, _ROOT_HALF = math.log(2), np.float64(0.5**0.5).view(np.int64)
_EXP = tuple(1 / math.factorial(power) for power in range(10, -1, -1))
_ATANH = tuple(2 / power for power in range(15, 0, -2))


@inlined
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inlined
def exp(x: float) -> float:
    """For x up to 700. It never returns less than exp(-690), as smaller products are slow."""
    x = max(x, -690.0)
    whole = np.floor(x / _LN2 + 0.5)
    power = np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)
    return power * polynomial(_EXP, x - whole * _LN2)


@inlined
def log(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    whole = (bits - _ROOT_HALF) >> 52
    rest = np.int64(bits - (whole << 52)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    return np.int32(whole) * _LN2 + ratio * polynomial(_ATANH, ratio * ratio)
