"""Find a clip's orientation and the ventricle's position, from the whole sector of a few frames."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.choices import Orientation
from ..core.mask_sequence import MaskSequence
from ..core.packed_mask import PackedMask
from ..core.regions import compute_dice
from ..core.structures import LV_CAVITY
from ..preprocessing.orientation import reorient_images
from ..preprocessing.sector import sample_frame_indices, subsample_frames
from ..utils.arrays import Array, FloatArray, GreyArray, MaskArray, PixelSize
from .network import Network
from .roi import ImageCrop, find_sector_crop

_ORIENTATION_FRAME_COUNT = 3
_LOCALIZATION_FRAME_COUNT = 12
_MIN_CONSENSUS_FRAME_COUNT, _OUTLIER_DICE_THRESHOLD = 5, 0.5
# Below this the usual display is assumed, since a large right ventricle resembles a mirrored left one.
_MIN_MIRRORED_LOG_ODDS = 2.0


@dataclass(frozen=True, eq=False)
class Localization:
    """The crop and the masks refer to the clip after it is turned upright."""

    orientation: Orientation
    crop: ImageCrop
    frame_indices: Array
    """The sampled frames, to which `masks` and `view_log_odds` belong."""
    masks: MaskSequence
    view_log_odds: dict[str, FloatArray]

    def compute_median_log_odds(self, name: str) -> float | None:
        """Return None if the localizer has no view channel `name`."""
        return float(np.median(self.view_log_odds[name])) if name in self.view_log_odds else None

    @property
    def apical_log_odds(self) -> float:
        return float(np.median(self.view_log_odds["apical"]))

    @cached_property
    def is_outlier(self) -> MaskArray:
        """For each frame, whether its mask covers another chamber than the majority's, or an effusion."""
        coarse_masks = np.array([mask[::4, ::4] for mask in self.masks])
        consensus = 2 * coarse_masks.sum(axis=0) > len(coarse_masks)
        is_outlier = np.array([compute_dice(mask, consensus) < _OUTLIER_DICE_THRESHOLD for mask in coarse_masks])
        return is_outlier & (len(coarse_masks) >= _MIN_CONSENSUS_FRAME_COUNT and not is_outlier.all())

    @cached_property
    def cavity_mask(self) -> MaskArray:
        """The pixels that the cavity covers during a beat, on more than a sixth of the frames that are no outliers."""
        inlier_indices = np.flatnonzero(~self.is_outlier).tolist()
        return np.asarray(sum(self.masks[index].view(np.uint8) for index in inlier_indices)) > len(inlier_indices) // 6


def localize_ventricle(
    frames: GreyArray, pixel_size: PixelSize, network: Network, orientation: Orientation | None
) -> Localization | None:
    """Return None if the clip is blank. `orientation` is detected unless it is given."""
    if (crop := find_sector_crop(frames, pixel_size)) is None:
        return None
    orientation = orientation or _detect_orientation(subsample_frames(frames, _ORIENTATION_FRAME_COUNT), crop, network)
    frames = reorient_images(frames, orientation)
    if orientation != "upright":
        # A second search gives the network exactly the input of the same clip saved upright.
        crop = find_sector_crop(frames, pixel_size) or _reorient_crop(crop, orientation)
    indices = sample_frame_indices(len(frames), _LOCALIZATION_FRAME_COUNT)
    margins, view_log_odds = network.predict_frames(frames[indices], crop)
    masks = tuple(PackedMask.from_mask(crop.rasterize_mask(margin)) for margin in margins[LV_CAVITY])
    return Localization(orientation, crop, indices, MaskSequence(frames.shape[1:3], masks), view_log_odds)


def predict_apical_log_odds(frames: GreyArray, pixel_size: PixelSize, network: Network) -> FloatArray | None:
    """Return each frame's log-odds without detecting whether the clip is mirrored, or None if it is blank."""
    if (crop := find_sector_crop(frames, pixel_size)) is None:
        return None
    orientations: list[Orientation] = ["upright"] if _is_tip_up(crop) else ["upright", "apex-down"]
    # Every other frame is mirrored, so a single still is given twice.
    frames = frames if len(frames) > 1 else frames[[0, 0]]
    candidates = (_predict_view(frames, crop, network, orientation, np.s_[1::2]) for orientation in orientations)
    return max((log_odds["apical"] for log_odds in candidates), key=np.mean)


def _detect_orientation(frames: GreyArray, crop: ImageCrop, network: Network) -> Orientation:
    pairs: list[tuple[Orientation, Orientation]] = [("upright", "mirrored"), ("apex-down", "apex-down-mirrored")]
    candidates: list[tuple[float, Orientation]] = []
    for pair in pairs[:1] if _is_tip_up(crop) else pairs:
        log_odds = [_predict_view(frames, crop, network, orientation) for orientation in pair]
        # Comparing both predictions, instead of thresholding one, gives a clip and its mirror image the same result.
        index = int(log_odds[1]["mirrored"].mean() < log_odds[0]["mirrored"].mean() - _MIN_MIRRORED_LOG_ODDS)
        candidates.append((float(log_odds[index]["apical"].mean()), pair[index]))
    return max(candidates)[1]


def _predict_view(
    frames: GreyArray, crop: ImageCrop, network: Network, orientation: Orientation, mirrored: slice = slice(0)
) -> dict[str, FloatArray]:
    frames, crop = reorient_images(frames, orientation), _reorient_crop(crop, orientation)
    return network.predict_frames(frames, crop, mirrored, structures=()).view_log_odds


def _reorient_crop(crop: ImageCrop, orientation: Orientation) -> ImageCrop:
    row_count, column_count = crop.sector.shape
    left = column_count - crop.left - crop.width if "mirrored" in orientation else crop.left
    top = row_count - crop.top - crop.height if "down" in orientation else crop.top
    return replace(crop, sector=reorient_images(crop.sector, orientation), left=left, top=top)


def _is_tip_up(crop: ImageCrop) -> bool:
    widths = crop.sector[crop.top : crop.top + crop.height].sum(axis=1)
    quarter = max(1, len(widths) // 4)
    return bool(widths[:quarter].mean() < 0.75 * widths[-quarter:].mean())
