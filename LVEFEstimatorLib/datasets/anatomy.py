"""The ventricle's coordinate system in a tracing, in which simulated shapes and artefacts are positioned."""

from dataclasses import dataclass

import cv2
import numpy as np

from ..utils.arrays import FloatArray, GreyArray
from .traced_clips import CAVITY_LABEL


@dataclass(frozen=True, eq=False)
class VentricleEllipse:
    """The ellipse with an upright cavity's moments. Lengths are in pixels, and points are (column, row)."""

    centre: FloatArray
    axes: FloatArray
    """Two unit rows: across, from the septum to the lateral wall; and along, from the apex to the base."""
    radii_px: FloatArray
    """Half the width and half the length."""

    @classmethod
    def from_labels(cls, labels: GreyArray) -> "VentricleEllipse":
        moments = cv2.moments((labels == CAVITY_LABEL).view(np.uint8))
        area = max(moments["m00"], 1)
        covariance = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / area
        # A round cavity has no principal axis, so the estimate is biased towards the vertical.
        tilt = np.arctan2(2 * covariance[0, 1], 1.2 * covariance[1, 1] - covariance[0, 0]) / 2
        axes = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
        radii = np.maximum(2 * np.sqrt(np.diag(axes @ covariance @ axes.T)), 1)
        return cls(np.array([moments["m10"], moments["m01"]]) / area, axes, radii)

    def compute_normalized_coordinates(self, shape: tuple[int, ...]) -> tuple[FloatArray, FloatArray]:
        """Return each pixel's coordinates across and along the cavity, from -1 at the septum or the apex to 1."""
        rows, columns = np.indices(shape, np.float32, sparse=True)
        right, down = columns - float(self.centre[0]), rows - float(self.centre[1])
        across, along = (right * x + down * y for x, y in (self.axes / self.radii_px[:, None]).tolist())
        return across, along
