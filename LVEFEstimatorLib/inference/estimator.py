"""The visual estimate: an EF regressed from the frames, without outlines. It is a second opinion, not a measurement."""

from pathlib import Path

import numpy as np

from ..core.choices import Orientation, PaneName
from ..core.clip import Clip
from ..core.visual_estimate import VisualEstimate
from ..preprocessing.orientation import reorient_images
from ..preprocessing.panes import crop_to_pane, select_pane
from ..utils.arrays import Array, FloatArray
from ..utils.errors import InputError, import_optional
from ..utils.model_hub import VGG16_REPOSITORY, find_cached_weights
from ..utils.threads import get_thread_count
from .localization import localize_ventricle
from .model_card import EF_PERCENT, read_model_files
from .network import Network
from .runtime import OnnxPredictor

ESTIMATOR_FRAME_COUNT = 50
# The frames are sampled from a range that contains a whole beat. A long clip gets the mean over several ranges.
_FRAME_RANGE_DURATION_S, _DEFAULT_FRAME_RANGE_LENGTH, _MAX_FRAME_RANGE_COUNT = 2.0, 80, 3
# Between the apical clips and the other views of docs/method.md. No quality metric supports the decision here.
_MIN_APICAL_LOG_ODDS = 4.5
_MIN_FRAME_DIFFERENCE = 0.01


class Estimator:
    """Loading it opens no network connection, so VGG16 must have been downloaded."""

    def __init__(self, model: str | Path = "visual") -> None:
        self.card, weights = read_model_files(model, estimator=True)
        self._encoder_weights = load_encoder_weights()
        localizer, estimator = self.card.get_network("localizer"), self.card.get_network("estimator")
        self._localizer = Network(localizer, OnnxPredictor(weights[localizer.file]))
        self._predictor = OnnxPredictor(weights[estimator.file], get_thread_count())
        self._input_size = estimator.input_size

    def estimate(
        self, clip: Clip, orientation: Orientation | None = None, pane: PaneName | None = None
    ) -> VisualEstimate:
        def create_estimate(ef_percent: float | None, reason: str | None = None) -> VisualEstimate:
            return VisualEstimate(ef_percent, reason, self.card.name, self.card.sha256)

        clip = crop_to_pane(clip, select_pane(clip, pane))
        localization = localize_ventricle(clip.frames, clip.acquisition.pixel_shape, self._localizer, orientation)
        if localization is None or localization.apical_log_odds < _MIN_APICAL_LOG_ODDS:
            return create_estimate(None, "The clip does not seem to be an apical view.")
        frames, estimates = reorient_images(clip.frames, localization.orientation), []
        for indices in _sample_frame_ranges(len(frames), clip.acquisition.frame_rate_hz):
            unique_indices, order = np.unique(indices, return_inverse=True)
            images = localization.crop.build_network_input(frames[unique_indices], self._input_size)
            if np.ptp(images, axis=0).mean() > _MIN_FRAME_DIFFERENCE:
                inputs = {"images": images[:, None], "order": order.astype(np.int64), **self._encoder_weights}
                estimates.append(self._predictor.predict(inputs)[EF_PERCENT].item())
        if not estimates:
            return create_estimate(None, "The picture does not move.")
        return create_estimate(float(np.mean(estimates)))


def _sample_frame_ranges(frame_count: int, frame_rate_hz: float | None) -> list[Array]:
    length = round(_FRAME_RANGE_DURATION_S * frame_rate_hz) if frame_rate_hz else _DEFAULT_FRAME_RANGE_LENGTH
    length = min(frame_count, max(ESTIMATOR_FRAME_COUNT, length))
    starts = np.linspace(0, frame_count - length, min(_MAX_FRAME_RANGE_COUNT, round(frame_count / length)))
    return [np.linspace(start, start + length - 1, ESTIMATOR_FRAME_COUNT).round().astype(int) for start in starts]


def load_encoder_weights() -> dict[str, FloatArray]:
    """Return the weights of VGG16's convolutions, in layer order."""
    if (path := find_cached_weights(VGG16_REPOSITORY)) is None:
        raise InputError(f"VGG16's weights, {VGG16_REPOSITORY}, have not been downloaded.")
    with import_optional("safetensors", "visual").safe_open(path, "numpy") as file:
        layers = sorted({int(name.split(".")[1]) for name in file.keys() if name.startswith("features.")})  # noqa: SIM118
        names = (f"features.{layer}.{part}" for layer in layers for part in ("weight", "bias"))
        return {name: file.get_tensor(name) for name in names}
