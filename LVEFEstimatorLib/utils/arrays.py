"""Type aliases for arrays and pixel coordinates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type FloatArray = NDArray[np.floating[Any]]
type GreyArray = NDArray[np.uint8]
type MaskArray = NDArray[np.bool_]

type Point = tuple[float, float]
"""A position on the pixel grid: column, then row. Pixel centres are at integer coordinates."""
type PixelSize = tuple[float, float]
"""Width, then height, of a pixel."""
