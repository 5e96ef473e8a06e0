"""Λ⁻¹ under weighted rank-one updates of Λ, kept as a square root: Λ⁻¹ = S Sᵀ.

With a ridge of 1e-3 and 1e12 episodes, Λ's condition number is 1e15, and Sherman–Morrison on Λ⁻¹
itself loses every digit of a small bonus. The same update on S (Potter's form) loses half as many:

    f = Sᵀφ,   σ = 1 + w fᵀf,   S ← S - w / (σ + √σ) · (S f) fᵀ

`inverses` is a stack of square matrices S, and the bonus ‖φ‖ in the norm of Λ⁻¹ is ‖Sᵀφ‖.
All φ of a matrix are zero from `length` on, a multiple of four, so only that corner of it changes.
S is inverses[matrix], and φ is features[row]. `load` and `store` move four numbers at a flat index.
"""

import math

from ..kernels.jit import Floats, inline
from ..kernels.simd import LANES, at, fma, load, splat, store, total, totals


@inline
def _add_rows(inverses: Floats, offset: int, width: int, weights: tuple, sums: object) -> object:
    """`sums` plus the weighted rows of the 4 by 4 block that begins at the flat `offset`."""
    front = fma(weights[0], load(inverses, offset), weights[1] * load(inverses, offset + width))
    back = fma(weights[2], load(inverses, offset + 2 * width), sums)
    return fma(weights[3], load(inverses, offset + 3 * width), back) + front


@inline
def squared_norm(
    inverses: Floats, matrix: int, features: Floats, row: int, length: int, width: int, work: Floats
) -> float:
    """φᵀΛ⁻¹φ. Leaves Sᵀφ at the start of `work`."""
    squares = splat(0.0)
    for column in range(0, length, 2 * LANES):
        second = min(column + LANES, length - LANES)  # an odd last four are computed twice
        left, right = splat(0.0), splat(0.0)
        for i in range(0, length, LANES):
            entry, offset = row * width + i, (matrix * width + i) * width
            weights = (
                splat(at(features, entry)), splat(at(features, entry + 1)),
                splat(at(features, entry + 2)), splat(at(features, entry + 3)),
            )  # fmt: skip
            left = _add_rows(inverses, offset + column, width, weights, left)
            right = _add_rows(inverses, offset + second, width, weights, right)
        store(work, column, left)
        store(work, second, right)
        squares = fma(left, left, fma(right, right, squares) if second > column else squares)
    return total(squares)


@inline
def _update(
    inverses: Floats, matrix: int, features: Floats, row: int, weight: float, length: int,
    width: int, work: Floats,
) -> float:  # fmt: skip
    sigma = 1.0 + weight * squared_norm(inverses, matrix, features, row, length, width, work)
    gain = splat(-weight / (sigma + math.sqrt(sigma)))
    for i in range(0, length, LANES):
        offset = (matrix * width + i) * width
        a = b = c = d = splat(0.0)
        for j in range(0, length, LANES):
            f, here = load(work, j), offset + j
            a, b = fma(load(inverses, here), f, a), fma(load(inverses, here + width), f, b)
            c = fma(load(inverses, here + 2 * width), f, c)
            d = fma(load(inverses, here + 3 * width), f, d)
        store(work, width + i, totals(a, b, c, d))  # four entries of S f
    for j in range(0, length, LANES):
        f = load(work, j) * gain
        for i in range(length):
            here = (matrix * width + i) * width + j
            store(inverses, here, fma(splat(at(work, width + i)), f, load(inverses, here)))
    return sigma


@inline
def update(
    inverses: Floats, matrix: int, features: Floats, row: int, weight: float, length: int,
    work: Floats,
) -> float:  # fmt: skip
    """Add weight · φφᵀ to Λ. Gives σ, and leaves the old Λ⁻¹φ in the second row of `work`."""
    width = features.shape[1]
    if width == 8:  # a constant size lets the compiler unroll every loop
        return _update(inverses, matrix, features, row, weight, 8, 8, work)
    return _update(inverses, matrix, features, row, weight, length, width, work)


@inline
def add_to_triangle(triangle: Floats, row: Floats) -> None:
    """Fold `row` into the upper triangle U by Givens rotations: UᵀU gains its outer product."""
    for i in range(len(row)):
        if row[i] != 0.0:
            length = math.sqrt(triangle[i, i] ** 2 + row[i] ** 2)
            cosine, sine = triangle[i, i] / length, row[i] / length
            for j in range(i, len(row)):
                upper, lower = triangle[i, j], row[j]
                triangle[i, j] = cosine * upper + sine * lower
                row[j] = cosine * lower - sine * upper


@inline
def invert_triangle(triangle: Floats, length: int) -> None:
    """Replace the upper triangle U by U⁻¹, which is an S for Λ = UᵀU."""
    width = triangle.shape[1]
    for j in range(length):
        triangle[j, j] = 1.0 / triangle[j, j]
        for i in range(j):
            entry = 0.0
            for k in range(i, j):
                entry += at(triangle, i * width + k) * at(triangle, k * width + j)
            triangle[i, j] = -entry * triangle[j, j]
