"""Scalar float32 functions, written without branches or calls so that Numba can vectorise them."""

import numpy as np

from nightmoves.core.jit import compile_kernel

F = np.float32
_SQRT_HALF_BITS = int(F(0.5**0.5).view(np.int32))


@compile_kernel
def round_to_uint8(value: F) -> np.uint8:
    return np.uint8(np.int32(min(max(value, F(0)), F(255)) + F(0.5)))


@compile_kernel
def compute_fast_log(x: F) -> F:
    """Approximate ln(x) to five digits, from the exponent and a short series in the mantissa."""
    bits = F(x).view(np.int32)
    exponent = np.int32(bits - _SQRT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(F)
    z = (mantissa - F(1)) / (mantissa + F(1))
    return F(np.int32(exponent)) * F(0.69314718) + z * (F(2) + z * z * (F(2 / 3) + z * z * F(0.4)))
