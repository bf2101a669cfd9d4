"""The solver for the linear system of LIME and BIMEF: (I + Dᵀ W D) t = b on a pixel grid.

It uses conjugate gradients, preconditioned by one multigrid V-cycle that aggregates 2×2 pixels per
level. Boundaries are periodic; zero weights on the last row and column remove the wrap.

Rounding affects the stopping iteration, which changes some output pixels by one level. Stored
models were trained on that output, so the order of the float32 sums must not change.
"""

import numpy as np
from numba.typed import List

from nightmoves.core.arrays import Array, FloatArray
from nightmoves.core.jit import compile_kernel, compile_ordered_kernel

# Indices of the planes in one multigrid level.
_MASS, _RIGHT, _DOWN, _INVERSE_DIAGONAL, _RHS, _SOLUTION, _SCRATCH = range(7)
_RELAXATION_FACTORS = np.array([0.56, 1.39], np.float32)
"""Chebyshev step sizes for eigenvalues from 0.5 to 2."""
_COARSE_WEIGHT_SCALE = np.float32(0.55)
"""Corrects the summed edge weights of 2×2 blocks, which are about twice too large."""
_MAX_ITERATIONS = 400
_RELATIVE_CHANGE_EPSILON = np.float32(0.01)


def solve_smoothing(
    rhs: FloatArray,
    right_weights: FloatArray,
    down_weights: FloatArray,
    tolerance: float,
    required_steps: int,
) -> FloatArray:
    """Solve for t, given the right-hand side and edge weights as float32 arrays of one shape.

    The iteration stops when the RMS relative change of t is below `tolerance` for `required_steps`
    consecutive steps.
    """
    return _run_conjugate_gradients(
        np.ascontiguousarray(rhs),
        _build_hierarchy(right_weights, down_weights),
        tolerance,
        required_steps,
    )


@compile_ordered_kernel
def _multiply_row(level: Array, y: int, x: Array, row_index: int, out: Array) -> None:
    """Write row `y` of A x to `out`. `x` is a plane or a 3-row ring buffer.

    `row_index` locates row `y` in `x`. Differences are taken before weighting, which keeps float32
    accurate with weights up to 1e5.
    """
    mass = level[_MASS, y]
    right = level[_RIGHT, y]
    last = len(out) - 1
    up, down = level[_DOWN, y - 1], level[_DOWN, y]
    upper = x[row_index - 1]
    row = x[row_index]
    lower = x[row_index + 1 - len(x)]

    def compute_vertical_terms(i: int) -> np.float32:
        return up[i] * (row[i] - upper[i]) + mass[i] * row[i] + down[i] * (row[i] - lower[i])

    out[0] = compute_vertical_terms(0)
    out[last] = compute_vertical_terms(last)
    for left in range(last - 1):
        i = left + 1
        out[i] = (
            compute_vertical_terms(i)
            + right[i] * (row[i] - row[i + 1])
            - right[left] * (row[left] - row[i])
        )
    if last:
        out[0] += right[0] * (row[0] - row[1])
        out[last] -= right[last - 1] * (row[last - 1] - row[last])
    wrap_term = right[last] * (row[last] - row[0])
    out[last] += wrap_term
    out[0] -= wrap_term


@compile_ordered_kernel
def _relax_row(level: Array, y: int, ring_buffer: Array, step: np.float32, out: Array) -> None:
    """Apply one Jacobi step to row `y`, which may be one row outside the grid.

    `ring_buffer` contains rows y − 1 to y + 1.
    """
    row_index, y = y % 3, y % level.shape[1]
    _multiply_row(level, y, ring_buffer, row_index, out)
    for i in range(len(out)):
        out[i] = ring_buffer[row_index, i] + step * level[_INVERSE_DIAGONAL, y, i] * (
            level[_RHS, y, i] - out[i]
        )


@compile_ordered_kernel
def _smooth_and_restrict(level: Array, coarse: Array) -> None:
    """Relax twice from zero into the scratch plane, and restrict the residual to `coarse`.

    The stages are pipelined one row apart, so that `level` is read from memory only once.
    """
    _, height, width = level.shape
    first_pass = np.empty((3, width), np.float32)
    second_pass = np.empty((3, width), np.float32)
    product, coarse[:] = np.empty(width, np.float32), 0
    for y in range(-4, height):
        next_row, slot = (y + 2) % height, (y + 2) % 3
        for i in range(width):
            first_pass[slot, i] = (
                _RELAXATION_FACTORS[0]
                * level[_INVERSE_DIAGONAL, next_row, i]
                * level[_RHS, next_row, i]
            )
        if y >= -2:
            _relax_row(level, y + 1, first_pass, _RELAXATION_FACTORS[1], second_pass[(y + 1) % 3])
        if y >= 0:
            rhs_values, sums = level[_RHS, y], coarse[y // 2]
            _multiply_row(level, y, second_pass, y % 3, product)
            for i in range(width):
                level[_SCRATCH, y, i] = second_pass[y % 3, i]
            for i in range(width // 2):
                total = sums[i] + rhs_values[2 * i] + rhs_values[2 * i + 1]
                sums[i] = total - (product[2 * i] + product[2 * i + 1])
            if width % 2:
                sums[-1] += rhs_values[-1] - product[-1]


@compile_ordered_kernel
def _upsample_and_smooth(level: Array, coarse: Array) -> None:
    """Add the `coarse` correction to the scratch plane, and relax twice into the solution plane."""
    _, height, width = level.shape
    corrected = np.empty((3, width), np.float32)
    first_pass = np.empty((3, width), np.float32)
    for y in range(-4, height):
        next_row, slot = (y + 2) % height, (y + 2) % 3
        for i in range(width // 2):
            correction = coarse[next_row // 2, i]
            corrected[slot, 2 * i] = level[_SCRATCH, next_row, 2 * i] + correction
            corrected[slot, 2 * i + 1] = level[_SCRATCH, next_row, 2 * i + 1] + correction
        corrected[slot, -1] = level[_SCRATCH, next_row, -1] + coarse[next_row // 2, -1]
        if y >= -2:
            _relax_row(level, y + 1, corrected, _RELAXATION_FACTORS[1], first_pass[(y + 1) % 3])
        if y >= 0:
            _relax_row(level, y, first_pass, _RELAXATION_FACTORS[0], level[_SOLUTION, y])


@compile_kernel
def _run_v_cycle(levels: list[Array]) -> None:
    """Approximate the finest level's solution plane from its right-hand side."""
    for depth in range(len(levels) - 1):
        _smooth_and_restrict(levels[depth], levels[depth + 1][_RHS])
    pixel = levels[-1][:, 0, 0]
    pixel[_SOLUTION] = pixel[_INVERSE_DIAGONAL] * pixel[_RHS]
    for depth in range(len(levels) - 2, -1, -1):
        _upsample_and_smooth(levels[depth], levels[depth + 1][_SOLUTION])


def _build_hierarchy(right_weights: FloatArray, down_weights: FloatArray) -> list[Array]:
    """Build the levels down to 1×1, allocating with NumPy because Numba requests no huge pages."""
    level = np.empty((7, *right_weights.shape), np.float32)
    level[_MASS] = 1
    level[_RIGHT] = right_weights
    level[_DOWN] = down_weights
    levels = List()
    while True:
        _, height, width = level.shape
        levels.append(level)
        level = np.empty((7, (height + 1) // 2, (width + 1) // 2), np.float32)
        _build_coarse_level(levels[-1], level)
        if height == 1 and width == 1:
            return levels


@compile_ordered_kernel
def _build_coarse_level(level: Array, coarse: Array) -> None:
    """Compute the inverse diagonal of `level`, and the mass and edge weights of `coarse`."""
    _, height, width = level.shape
    if width == 1:
        level[_RIGHT] = 0
    if height == 1:
        level[_DOWN] = 0
    coarse[:_INVERSE_DIAGONAL] = 0
    for y in range(height):
        mass, east = level[_MASS, y], level[_RIGHT, y]
        north, south = level[_DOWN, y - 1], level[_DOWN, y]
        for i in range(width):
            level[_INVERSE_DIAGONAL, y, i] = 1 / (
                mass[i] + east[i] + east[i - 1] + north[i] + south[i]
            )
            coarse[_MASS, y // 2, i // 2] += mass[i]
            if i % 2 or i == width - 1:
                coarse[_RIGHT, y // 2, i // 2] += _COARSE_WEIGHT_SCALE * east[i]
            if y % 2 or y == height - 1:
                coarse[_DOWN, y // 2, i // 2] += _COARSE_WEIGHT_SCALE * south[i]


@compile_kernel
def _compute_dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compile_kernel
def _run_conjugate_gradients(
    rhs: Array, levels: list[Array], tolerance: float, required_steps: int
) -> Array:
    finest, rhs_values = levels[0], rhs.ravel()
    mean = np.float32(_compute_dot(rhs_values, finest[_MASS].ravel()) / rhs.size)
    solution = np.full(rhs.shape, mean)
    direction = np.zeros_like(rhs)
    x, p = solution.ravel(), direction.ravel()
    residual = finest[_RHS].ravel()
    z = finest[_SOLUTION].ravel()
    product = finest[_SCRATCH].ravel()
    for i in range(len(x)):
        residual[i] = rhs_values[i] - mean
    previous_energy, converged_steps = 1.0, 0
    for _ in range(_MAX_ITERATIONS):
        _run_v_cycle(levels)
        energy = _compute_dot(residual, z)
        if energy <= 1e-16 * len(x):
            break
        beta = np.float32(energy / previous_energy)
        previous_energy = energy
        curvature, height = 0.0, len(rhs)
        # Multiply each row of the direction as soon as its neighbouring rows are updated.
        for y in range(-2, height):
            if y < height - 2:
                row, z_row = direction[y + 1], finest[_SOLUTION, y + 1]
                for i in range(len(row)):
                    row[i] = z_row[i] + beta * row[i]
            if y >= 0:
                _multiply_row(finest, y, direction, y, finest[_SCRATCH, y])
                curvature += _compute_dot(direction[y], finest[_SCRATCH, y])
        alpha = np.float32(energy / curvature)
        change = np.float32(0)
        for i in range(len(x)):
            x[i] += alpha * p[i]
            residual[i] -= alpha * product[i]
            change += (alpha * p[i] / (abs(x[i]) + _RELATIVE_CHANGE_EPSILON)) ** 2
        converged_steps = converged_steps + 1 if change < tolerance**2 * len(x) else 0
        if converged_steps == required_steps:
            break
    return solution
