"""Crop frames into a network's input, and map its output back to the clip's grid. Training uses the same code."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ..core.regions import extract_largest_filled_region
from ..preprocessing.sector import find_sector, subsample_frames
from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray, PixelSize
from ..utils.images import resize_to_square, resize_to_square_fast

PREPROCESSING = (
    "Grey frames, black outside the sector. The whole view is cropped to the sector's depth and to a width of that "
    "depth or 85% of the sector's width, whichever is more; the close-up to a square 1.45 times the cavity's extent. "
    "Each is resized to its input size, and the 1st to 99.5th percentile of its part of the sector mapped to 0 to 1."
)
_GREY_LIMIT_PERCENTILES = (1, 99.5)
# The ventricle is never in the far corners of a wide sector, so the input's resolution goes to its centre.
_CROP_WIDTH_FRACTION = 0.85
# Large enough to include the walls, the valve and the start of the atrium.
_ROI_SCALE = 1.45


@dataclass(frozen=True, eq=False)
class ImageCrop:
    """A box on the clip's grid, which may extend past its edges, with the grey levels that map to 0 and 1."""

    sector: MaskArray
    left: int
    top: int
    width: int
    height: int
    black_level: float = 0
    white_level: float = 255
    is_roi: bool = False

    def build_network_input(self, frames: GreyArray, size: int) -> FloatArray:
        """Return frames x `size` x `size` values from 0 to 1."""
        image_slices, box_slices = self._compute_overlap_slices()
        sector = self.sector[image_slices].astype(np.uint8)
        box = np.full((self.height, self.width), self.black_level, np.uint8)
        resized = np.empty((len(frames), size, size), np.uint8)
        for index, frame in enumerate(frames):
            box[box_slices] = cv2.copyTo(frame[image_slices], sector, box[box_slices])
            # The ROI is cropped from every frame, so it gets the faster method.
            resized[index] = (resize_to_square_fast if self.is_roi else resize_to_square)(box, size)
        return to_unit_range(resized, self.black_level, self.white_level)

    def crop_image(self, image: Array) -> Array:
        """Return the box's pixels, with zeros where it leaves the image."""
        box = np.zeros((self.height, self.width), image.dtype)
        image_slices, box_slices = self._compute_overlap_slices()
        box[box_slices] = image[image_slices]
        return box

    def rasterize_mask(self, margin: FloatArray, is_filled: bool = True) -> MaskArray:
        """Threshold a logit margin over the box, on the clip's grid. `is_filled` keeps its largest region, filled."""
        mask = np.zeros(self.sector.shape, bool)
        positive = cv2.resize(margin, (self.width, self.height), interpolation=cv2.INTER_LINEAR) > 0
        image_slices, box_slices = self._compute_overlap_slices()
        mask[image_slices] = extract_largest_filled_region(positive[box_slices]) if is_filled else positive[box_slices]
        return mask

    def resample_to_crop(self, margins: FloatArray, target: "ImageCrop", size: int) -> FloatArray:
        """Resample maps over this box into `size` x `size` maps over `target`."""
        side_length = margins.shape[1]
        scales = np.array([target.width / self.width, target.height / self.height]) * side_length / size
        corner = np.array([(target.left - self.left) / self.width, (target.top - self.top) / self.height]) * side_length
        matrix = np.column_stack([np.diag(scales), corner + scales / 2 - 0.5])
        resampled, flags = np.empty((len(margins), size, size), margins.dtype), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for frame, margin in enumerate(margins):
            resampled[frame] = cv2.warpAffine(margin, matrix, (size, size), None, flags, cv2.BORDER_REPLICATE)
        return resampled

    def with_grey_limits(self, frames: GreyArray) -> "ImageCrop":
        image_slices, _ = self._compute_overlap_slices()
        sector = self.sector[image_slices][::2, ::2]
        if not sector.any():
            return self
        pixels = [frame[image_slices][::2, ::2][sector] for frame in subsample_frames(frames)]
        black, white = compute_grey_limits(np.stack(pixels))
        return replace(self, black_level=black, white_level=white)

    def _compute_overlap_slices(self) -> tuple[tuple[slice, slice], tuple[slice, slice]]:
        top, bottom = max(self.top, 0), min(self.top + self.height, self.sector.shape[0])
        left, right = max(self.left, 0), min(self.left + self.width, self.sector.shape[1])
        box_slices = np.s_[top - self.top : bottom - self.top, left - self.left : right - self.left]
        return np.s_[top:bottom, left:right], box_slices


def find_sector_crop(frames: GreyArray, pixel_size: PixelSize | None) -> ImageCrop | None:
    """Return the crop of a clip's whole sector, or None if it has no sector."""
    sector = find_sector(frames)
    if sector is None:
        return None
    left, top, width, height = cv2.boundingRect(sector.view(np.uint8))
    pixel_width, pixel_height = pixel_size or (1, 1)
    # The upper bound keeps a header's absurd aspect ratio from asking for a huge box.
    box_width = round(max(min(height * pixel_height / pixel_width, 4 * width), _CROP_WIDTH_FRACTION * width))
    return ImageCrop(sector, left + (width - box_width) // 2, top, box_width, height).with_grey_limits(frames)


def build_roi_crop(frames: GreyArray, sector: MaskArray, cavity: MaskArray, pixel_size: PixelSize) -> ImageCrop:
    column, row, side_length = compute_roi_box(cavity, pixel_size)
    width, height = (round(np.clip(side_length / pixel, 8, 2 * max(sector.shape))) for pixel in pixel_size)
    left, top = round(column - width / 2), round(row - height / 2)
    return ImageCrop(sector, left, top, width, height, is_roi=True).with_grey_limits(frames)


def compute_roi_box(cavity: MaskArray, pixel_size: PixelSize) -> tuple[float, float, float]:
    """Return the centre (column, row) of a square around `cavity`, and its side length in the unit of `pixel_size`."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(cavity).view(np.uint8))
    return left + width / 2, top + height / 2, _ROI_SCALE * max(width * pixel_size[0], height * pixel_size[1])


def compute_grey_limits(sector_pixels: Array) -> tuple[float, float]:
    """Return the grey levels that map to 0 and 1, which makes the input independent of gain and contrast."""
    black, white = np.percentile(sector_pixels, _GREY_LIMIT_PERCENTILES)
    return float(black), float(max(white, black + 1))


def to_unit_range(image: Array, black: float, white: float) -> FloatArray:
    return np.clip((image.astype(np.float32) - black) / (white - black), 0, 1)
