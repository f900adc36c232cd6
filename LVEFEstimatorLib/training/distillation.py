"""Distil a published model into a smaller network (Hinton et al., arXiv:1503.02531).

Distillation needs no tracings, so it can also use images from scanners that the traced data lack.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from ..datasets.labelled_views import ViewLabeledClip
from ..datasets.traced_clips import CAVITY_LABEL
from ..inference.model import Model
from ..inference.model_card import CLASS_LOGITS
from ..inference.roi import find_sector_crop
from ..inference.segmentation import segment_frame_range
from ..preprocessing.sector import sample_frame_indices
from .examples import ExamplePair, make_example
from .network import MobileUNet

# Softer probabilities make the student learn each pixel's uncertainty too.
_TEMPERATURE = 2.0
_DISTILLATION_WEIGHT = 2.0
_SAMPLED_FRAME_COUNT = 24


class DistillationTeacher:
    def __init__(self, model: Model, view_clips: Iterable[ViewLabeledClip]) -> None:
        self._model = model
        apical_clips = (view_clip for view_clip in view_clips if view_clip.view != "other")
        self.untraced_pairs = [pair for clip in apical_clips for pair in self._make_pseudo_labeled_pairs(clip)]
        """Their labels are the teacher's predictions, and only position the ROI."""

    def compute_loss(self, images: Tensor, class_logits: Tensor) -> Tensor:
        student = (class_logits / _TEMPERATURE).log_softmax(dim=1)
        target = (self._predict_classes(images).to(student.device) / _TEMPERATURE).log_softmax(dim=1)
        return _DISTILLATION_WEIGHT * _TEMPERATURE**2 * (target.exp() * (target - student)).sum(dim=1).mean()

    @torch.no_grad()
    def fit_class_head(self, network: MobileUNet, images: Tensor) -> None:
        """Fit by least squares, so that the gradients of a new last layer do not disturb the other layers at first."""
        features = network.eval().compute_decoder_features(network.encode_images(images))
        target = functional.pixel_unshuffle(self._predict_classes(images), network.block)
        inputs, target = (maps.movedim(1, -1).flatten(end_dim=-2).double() for maps in (features, target))
        solution = torch.linalg.lstsq(functional.pad(inputs, [0, 1], value=1), target, driver="gelsd").solution
        network.class_head.load_state_dict({"weight": solution[:-1].T[..., None, None], "bias": solution[-1]})

    def _predict_classes(self, images: Tensor) -> Tensor:
        """Return the mean logits over each image and its mirror image, at half the images' size."""
        segmenter = self._model.segmenter
        resized = functional.interpolate(images, segmenter.card.input_size, mode="bicubic").clamp(0, 1)
        batches = (batch.contiguous().numpy() for batch in (*resized.split(2), *resized.flip(3).split(2)))
        outputs = [torch.from_numpy(segmenter.predictor.predict({"images": batch})[CLASS_LOGITS]) for batch in batches]
        unmirrored, mirrored = torch.cat(outputs).chunk(2)
        return functional.interpolate((unmirrored + mirrored.flip(3)) / 2, images.shape[-1] // 2, mode="bilinear")

    def _make_pseudo_labeled_pairs(self, view_clip: ViewLabeledClip) -> list[ExamplePair]:
        clip, size = view_clip.load_clip(), self._model.localizer.card.input_size
        masks = segment_frame_range(clip, self._model).cavity
        crop = find_sector_crop(clip.frames, clip.acquisition.pixel_shape)
        examples = [
            make_example(crop, clip.frames[frame], masks[frame].view("u1") * CAVITY_LABEL, size)
            for frame in sample_frame_indices(len(masks), _SAMPLED_FRAME_COUNT)
            if crop and masks[frame].any()
        ]
        return list(zip(examples[::2], examples[::-2], strict=True))
