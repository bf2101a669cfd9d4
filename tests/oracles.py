"""LIME and BIMEF written plainly from their equations: double precision and a direct solve."""

import numpy as np
from PIL import Image
from scipy import ndimage, optimize, sparse
from scipy.sparse.linalg import spsolve


def build_difference_matrix(size, *, circular):
    forward = sparse.lil_array(sparse.eye_array(size, k=1) - sparse.eye_array(size))
    forward[-1, 0 if circular else -1] += 1
    return forward


def build_gradient_matrices(shape, *, circular):
    """The matrices of the horizontal and the vertical forward difference."""
    height, width = shape
    return (
        sparse.kron(
            sparse.eye_array(height), build_difference_matrix(width, circular=circular), "csr"
        ),
        sparse.kron(
            build_difference_matrix(height, circular=circular), sparse.eye_array(width), "csr"
        ),
    )


def solve_smoothing(target, matrices, weights):
    system = sparse.eye_array(target.size)
    for matrix, weight in zip(matrices, weights, strict=True):
        system = system + matrix.T @ sparse.diags_array(weight.ravel()) @ matrix
    return spsolve(sparse.csc_array(system), target.ravel()).reshape(target.shape)


def enhance_lime(rgb):
    image = rgb / 255
    initial = image.max(2)
    matrices, weights = build_gradient_matrices(initial.shape, circular=False), []
    for matrix in matrices:
        gradient = (matrix @ initial.ravel()).reshape(initial.shape)
        blurred = ndimage.gaussian_filter(gradient, 2, mode="reflect", radius=7)
        weights.append(0.15 / (abs(blurred) + 1e-3) / (abs(gradient) + 1e-3))
    illumination = solve_smoothing(initial, matrices, weights).clip(1e-3, 1)
    return to_uint8(image / illumination[..., None] ** 0.8)


def enhance_bimef(rgb):
    image = rgb / 255
    height, width = rgb.shape[:2]
    initial = resize_bicubic(image.max(2), ((width + 1) // 2, (height + 1) // 2))
    matrices, weights = build_gradient_matrices(initial.shape, circular=True), []
    for axis, matrix in zip((1, 0), matrices, strict=True):
        gradient = (matrix @ initial.ravel()).reshape(initial.shape)
        total = ndimage.convolve1d(gradient, np.ones(5), axis, mode="constant")
        weights.append(0.5 / (abs(total) * abs(gradient) + 1e-3))
    illumination = resize_bicubic(solve_smoothing(initial, matrices, weights), (width, height))
    dim = resize_bicubic(illumination < 0.5, (50, 50)) >= 0.5
    if not dim.any():
        return rgb
    thumbnail = np.dstack([resize_bicubic(image[..., c], (50, 50)) for c in range(3)]).clip(0)
    brightness = thumbnail.prod(2)[dim] ** (1 / 3)

    def apply_response(levels, k):
        return np.exp(1.1258 * (1 - k**-0.3293)) * levels ** (k**-0.3293)

    def compute_negative_entropy(k):
        frequencies = (
            np.unique_counts(to_uint8(apply_response(brightness, k))).counts / brightness.size
        )
        return (frequencies * np.log2(frequencies)).sum()

    k = optimize.fminbound(compute_negative_entropy, 1, 7)
    weight = illumination.clip(0, 1)[..., None] ** 0.5
    return to_uint8(weight * image + (1 - weight) * (apply_response(image, k) - 0.01))


def resize_bicubic(plane, size):
    image = Image.fromarray(plane.astype(np.float32))
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC), np.float64)


def to_uint8(image):
    return np.rint(image.clip(0, 1) * 255).astype(np.uint8)


def compute_psnr(first, second):
    error = np.mean((first.astype(float) - second) ** 2)
    return 10 * np.log10(255**2 / max(error, 1e-5))
