"""Visit every model depth first, for a block of responses at once, in single precision.

Each depth has a frame: rows of BLOCK values, one per response. A node may still add the
covariates below the last one that it added. Its frame holds Q and r for those on the way down,
and on the way up the sums over its subtree, weighted by each model's marginal likelihood.
"""

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from neurolocus.inference.compiling import inlined, kernel

BLOCK, MOST_COVARIATES = 256, 32
# Rows: Q; r per covariate; sums of weight, weight * Q and weight * log2 Q; then per covariate t
# the sums of inclusion, beta_t, and beta_t * beta_s for s <= t.
Q, R, TOTAL = 0, 1, 1 + MOST_COVARIATES
TOTAL_Q, TOTAL_LOG, COVARIATES = TOTAL + 1, TOTAL + 2, TOTAL + 3


def first_row(t: int) -> int:
    """Covariate t's row of inclusion. Its first moment is one on, and beta_t beta_s 2 + s on."""
    return COVARIATES + t * (t + 5) // 2


_first_row = inlined(first_row)
_ROW_0, _ROW_1 = first_row(0), first_row(1)


@inlined
def _log2(x: f32) -> f32:
    bits = f32(x).view(i32)
    exponent = i32(i32(bits - i32(0x3F3504F3)) >> i32(23))
    t = i32(bits - i32(exponent << i32(23))).view(f32)  # between sqrt(1/2) and sqrt(2)
    u = (t - f32(1)) / (t + f32(1))
    v = u * u
    series = f32(2.88539008) + v * (f32(0.96180076) + v * (f32(0.57658454) + v * f32(0.43425594)))
    return f32(exponent) + u * series


@inlined
def _exp2(x: f32) -> f32:
    # The floor keeps clear of slow subnormal numbers; the ceiling shows up as an overflow.
    x = min(max(x, f32(-60)), f32(100))
    whole = np.floor(x)
    u = x - whole
    tail = f32(0.05580040) + u * (f32(0.00901666) + u * f32(0.00186720))
    power = f32(1) + u * (f32(0.69315131) + u * (f32(0.24016444) + u * tail))
    return power * i32(i32(i32(whole) + i32(127)) << i32(23)).view(f32)


@inlined
def _combine(target: np.ndarray, first: np.ndarray, weight: f32, second: np.ndarray) -> None:
    for i in range(BLOCK):
        target[i] = first[i] + weight * second[i]


@inlined
def _take(target: np.ndarray, weight: f32, source: np.ndarray) -> None:
    for i in range(BLOCK):
        target[i] -= weight * source[i]


@inlined
def _start_node(
    frame: np.ndarray, a: np.ndarray, pilot: np.ndarray, level: f32, penalty: f32, power: f32
) -> None:
    """Set the sums from the node's own model and the three that add covariates 0 and 1.

    Three quarters of all models are met here, in one loop that stays in registers.
    """
    over_0, over_1, link = f32(1 / a[0, 0]), f32(1 / a[1, 1]), f32(a[1, 0] / a[1, 1])
    over_both = f32(1 / (a[0, 0] - a[1, 0] ** 2 / a[1, 1]))
    noise = f32(1) / (f32(2) * power - f32(2))
    for i in range(BLOCK):
        q, r0, r1 = frame[Q * BLOCK + i], frame[R * BLOCK + i], frame[(R + 1) * BLOCK + i]
        b0, b1, left = r0 * over_0, r1 * over_1, r0 - link * r1
        c0 = left * over_both
        c1 = b1 - link * c0
        q0, q1 = q - r0 * b0, q - r1 * b1
        q2 = q1 - left * c0
        lq, l0, l1, l2 = _log2(q), _log2(q0), _log2(q1), _log2(q2)
        base = level - pilot[i]
        w = _exp2(base - power * lq)
        w0, w1 = _exp2(base + penalty - power * l0), _exp2(base + penalty - power * l1)
        w2 = _exp2(base + penalty + penalty - power * l2)
        v0, v1, v2 = w0 * q0, w1 * q1, w2 * q2
        square = w2 * c0 * c0 + v2 * noise * over_both
        cross = w2 * c0 * b1 - link * square
        frame[TOTAL * BLOCK + i] = w + w0 + w1 + w2
        frame[TOTAL_Q * BLOCK + i] = w * q + v0 + v1 + v2
        frame[TOTAL_LOG * BLOCK + i] = w * lq + w0 * l0 + w1 * l1 + w2 * l2
        frame[_ROW_0 * BLOCK + i] = w0 + w2
        frame[(_ROW_0 + 1) * BLOCK + i] = w0 * b0 + w2 * c0
        frame[(_ROW_0 + 2) * BLOCK + i] = w0 * b0 * b0 + v0 * noise * over_0 + square
        frame[_ROW_1 * BLOCK + i] = w1 + w2
        mean = w1 * b1 + w2 * c1
        frame[(_ROW_1 + 1) * BLOCK + i] = mean
        frame[(_ROW_1 + 2) * BLOCK + i] = cross
        frame[(_ROW_1 + 3) * BLOCK + i] = b1 * mean - link * cross + (v1 + v2) * noise * over_1


@inlined
def _scaled_product(target: np.ndarray, weight: f32, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(BLOCK):
        target[i] = weight * first[i] * second[i]


@inlined
def _descend(
    parent: np.ndarray, child: np.ndarray, a: np.ndarray, below: np.ndarray, t: int
) -> None:
    r, q, left, over = parent[R + t], parent[Q], child[Q], f32(1 / a[t, t])
    for i in range(BLOCK):
        left[i] = q[i] - r[i] * r[i] * over
    for s in range(t):
        link = a[t, s] / a[t, t]
        _combine(child[R + s], parent[R + s], f32(-link), r)
        for u in range(s + 1):
            below[s, u] = a[s, u] - link * a[t, u]


@inlined
def _ascend(parent: np.ndarray, child: np.ndarray, a: np.ndarray, t: int, noise: float) -> None:
    """Add a finished subtree to its parent: beta_t = (r_t - sum of A_ts beta_s) / A_tt + error.

    Children come in rising order, so this is the first that the parent's rows for t see.
    """
    here, over = _first_row(t), f32(1 / a[t, t])
    r, mean, square = parent[R + t], parent[here + 1], parent[here + 2 + t]
    _combine(parent[here], child[TOTAL], f32(0), r)
    _scaled_product(mean, over, r, child[TOTAL])
    for s in range(t):
        first, cross = child[_first_row(s) + 1], parent[here + 2 + s]
        _take(mean, f32(a[t, s]) * over, first)
        _scaled_product(cross, over, r, first)
        for u in range(t):
            _take(cross, f32(a[t, u]) * over, child[_first_row(max(s, u)) + 2 + min(s, u)])
    _scaled_product(square, over, r, mean)
    _take(square, f32(-noise) * over, child[TOTAL_Q])
    for s in range(t):
        _take(square, f32(a[t, s]) * over, parent[here + 2 + s])
    for row in range(TOTAL, here):
        _take(parent[row], f32(-1), child[row])


@kernel
def enumerate_models(
    frames: np.ndarray, flat: np.ndarray, a: np.ndarray, added: np.ndarray, pilot: np.ndarray,
    log2_penalty: float, freedom: float,
) -> None:  # fmt: skip
    """frames[0] starts with Q and r, and a[0] with X'X; frames[0] ends with the sums.

    added[0] is the number of covariates. `pilot` is a log2 weight near each response's highest.
    `flat` is `frames` with each frame's rows end to end, so that the compiler knows their places.
    """
    penalty, power = f32(log2_penalty), f32(0.5 * freedom)
    depth, t = 0, 2
    while True:
        if t == 2:
            _start_node(flat[depth], a[depth], pilot, f32(depth) * penalty, penalty, power)
        if t < added[depth]:
            _descend(frames[depth], frames[depth + 1], a[depth], a[depth + 1], t)
            depth += 1
            added[depth], t = t, 2
        elif depth == 0:
            return
        else:
            t = added[depth]
            depth -= 1
            _ascend(frames[depth], frames[depth + 1], a[depth], t, 1.0 / (freedom - 2.0))
            t += 1
