"""Type aliases shared by all packages."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

type UInt8Array = NDArray[np.uint8]
type FloatArray = NDArray[np.floating[Any]]
type Array = NDArray[Any]
PositiveInt = Annotated[int, Meta(gt=0)]
"""An integer that msgspec validates as 1 or more."""
