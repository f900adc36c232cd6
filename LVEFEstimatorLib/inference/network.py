"""Run a predictor on frames, and decode its outputs by the channel names on its card."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..core.structures import LV_CAVITY, Structure
from ..utils.arrays import FloatArray, GreyArray
from ..utils.errors import InputError
from ..utils.threads import map_in_threads, split_into_ranges
from .model_card import CLASS_LOGITS, VIEW_LOGITS, NetworkCard
from .predictor import Predictor
from .roi import ImageCrop

type LogitMargins = dict[Structure, FloatArray]
"""For each structure, frames x rows x columns over a crop: its logit minus that of the most likely other class."""

# A CPU is fastest while a batch's features fit its cache.
_BATCH_SIZE = 4
# Larger log-odds carry no more information about the boundary's position.
_MAX_LOGIT_MARGIN = 12


class NetworkPrediction(NamedTuple):
    logit_margins: LogitMargins
    view_log_odds: dict[str, FloatArray]
    """For each frame: `apical` (an upright apical view), `mirrored`, and optionally `two_chamber`, `three_chamber`."""


@dataclass(frozen=True, eq=False)
class Network:
    card: NetworkCard
    predictor: Predictor

    def predict_batch(
        self, images: FloatArray, mirrored: slice = slice(0), structures: Sequence[Structure] = (LV_CAVITY,)
    ) -> NetworkPrediction:
        """The `mirrored` frames of `images` are flipped in place, and their margins are flipped back."""
        images[mirrored] = images[mirrored, ..., ::-1]
        outputs = self.predictor.predict({"images": images})
        self._validate_outputs(outputs)
        logits, margins = outputs[CLASS_LOGITS].swapaxes(0, 1), {}
        for structure in structures:
            other_logits = list(logits)
            structure_logits = other_logits.pop(self.card.outputs[CLASS_LOGITS].index(structure.segment_id))
            margin = np.clip(structure_logits - reduce(np.maximum, other_logits), -_MAX_LOGIT_MARGIN, _MAX_LOGIT_MARGIN)
            margin[mirrored] = margin[mirrored, :, ::-1]
            margins[structure] = margin.astype(np.float32, copy=False)
        # A migrated card names every view channel, since it cannot tell how many its localizer has.
        view_names, view_logits = self.card.outputs.get(VIEW_LOGITS, ()), np.transpose(outputs.get(VIEW_LOGITS, ()))
        return NetworkPrediction(margins, dict(zip(view_names, view_logits, strict=False)))

    def predict_frames(
        self,
        frames: GreyArray,
        crop: ImageCrop,
        mirrored: slice = slice(0),
        structures: Sequence[Structure] = (LV_CAVITY,),
        report_progress: Callable[[int], None] = lambda frame_count: None,
    ) -> NetworkPrediction:
        """`mirrored` selects frames within each batch, whose size is even."""

        def predict_range(indices: range) -> NetworkPrediction:
            images = crop.build_network_input(frames[indices.start : indices.stop], self.card.input_size)
            return self.predict_batch(images[:, None], mirrored, structures)

        batches = []
        for batch in map_in_threads(predict_range, split_into_ranges(len(frames), _BATCH_SIZE)):
            batches.append(batch)
            report_progress(min(len(frames), _BATCH_SIZE * len(batches)))
        margins, view_log_odds = zip(*batches, strict=True)
        return NetworkPrediction(concatenate_by_key(margins), concatenate_by_key(view_log_odds))

    def _validate_outputs(self, outputs: Mapping[str, FloatArray]) -> None:
        if missing_names := self.card.outputs.keys() - outputs.keys():
            raise InputError(f"{self.card.file} has no output {min(missing_names)}. Correct the model's card.")
        if (class_count := outputs[CLASS_LOGITS].shape[1]) != len(class_names := self.card.outputs[CLASS_LOGITS]):
            raise InputError(
                f"{self.card.file} gives {class_count} classes, not {len(class_names)}. Correct the model's card."
            )


def concatenate_by_key[Key](batches: Sequence[Mapping[Key, FloatArray]]) -> dict[Key, FloatArray]:
    return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}


def average_logit_margins(first: LogitMargins, second: LogitMargins) -> LogitMargins:
    """Return the mean, which overwrites `first`."""
    for structure, margins in first.items():
        margins += second[structure]
        margins /= 2
    return first
