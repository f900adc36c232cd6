"""Perturbations of traced clips that simulate other scanners, settings and anatomies."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from ..core.clip import Clip
from ..datasets import artefact_augmentations as artefacts
from ..datasets import shape_augmentations as shapes
from ..datasets.traced_clips import CAVITY_LABEL, TracedClip
from ..preprocessing.sector import find_sector
from ..utils.arrays import Array, GreyArray

type ClipPerturbation = Callable[[TracedClip], TracedClip]


def _map_frames(transform: Callable[[Array], Array]) -> ClipPerturbation:
    def perturb_clip(traced: TracedClip) -> TracedClip:
        frames = np.array([np.clip(transform(frame), 0, 255).round() for frame in traced.clip.frames], np.uint8)
        return replace(traced, clip=replace(traced.clip, frames=frames))

    return perturb_clip


def _compute_polar_coordinates(traced: TracedClip) -> tuple[Array, Array]:
    """Return each pixel's depth, and its angle in degrees. The origin is the top centre, as in CAMUS's sectors."""
    rows, columns = np.indices(traced.labels.shape[1:])
    points = rows + 1j * (columns - traced.labels.shape[2] / 2)
    return abs(points), np.angle(points, deg=True)


def _reduce_depth(traced: TracedClip) -> TracedClip:
    depth, _ = _compute_polar_coordinates(traced)
    is_visible = depth <= 1.12 * depth[(traced.labels == CAVITY_LABEL).any(axis=0)].max()
    return _map_frames(lambda frame: frame * is_visible)(traced)


def _narrow_sector(traced: TracedClip) -> TracedClip:
    _, angle = _compute_polar_coordinates(traced)
    # A sonographer steers a narrow sector to the ventricle.
    is_visible = abs(angle - np.median(angle[traced.labels[0] == CAVITY_LABEL])) <= 30
    return _map_frames(lambda frame: frame * is_visible)(traced)


def _zoom_clip(traced: TracedClip) -> TracedClip:
    left, top, width, height = cv2.boundingRect((traced.labels == CAVITY_LABEL).any(axis=0).view(np.uint8))
    dy, dx = round(0.2 * height), round(0.35 * height)
    box = np.s_[:, max(0, top - dy) : top + height + dy, max(0, left - dx) : left + width + dx]
    return replace(traced, clip=replace(traced.clip, frames=traced.clip.frames[box]), labels=traced.labels[box])


def _resize_clip(traced: TracedClip, side: int) -> TracedClip:
    scale = side / max(traced.labels.shape[1:])

    def resize_images(images: Array) -> Array:
        return np.array([cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for image in images])

    width, height = traced.clip.acquisition.pixel_shape
    labels = (resize_images((traced.labels == CAVITY_LABEL).astype(np.float32)) > 0.5).astype(np.uint8)
    acquisition = traced.clip.acquisition
    acquisition = replace(acquisition, pixel_size_mm=acquisition.pixel_size_mm and (width / scale, height / scale))
    return replace(traced, clip=Clip(resize_images(traced.clip.frames), acquisition), labels=labels)


def _extract_still_pair(traced: TracedClip) -> tuple[TracedClip, GreyArray]:
    """Return end-diastole and end-systole alone, since a simulation needs a tracing; and their sector."""
    indices, sector = list(traced.ed_es_pairs[0]), find_sector(traced.clip.frames)
    frames = traced.clip.frames[[traced.traced_frame_indices[index] for index in indices]]
    clip = Clip(frames, replace(traced.clip.acquisition, frame_times_s=None))
    stills = replace(
        traced, clip=clip, labels=traced.labels[indices], traced_frame_indices=(0, 1), ed_es_pairs=((0, 1),)
    )
    return stills, np.ones_like(frames[0]) if sector is None else sector.view(np.uint8)


def _warp_stills(
    ed_warps: list[shapes.RadialWarp], es_warps: list[shapes.RadialWarp] | None = None
) -> ClipPerturbation:
    def perturb_clip(traced: TracedClip) -> TracedClip:
        stills, sector = _extract_still_pair(traced)
        phases = zip(stills.clip.frames, stills.labels, (ed_warps, es_warps or ed_warps), strict=True)
        frames, labels, _ = np.stack([shapes.apply_warps(*phase[:2], sector, phase[2]) for phase in phases], 1)
        return replace(stills, clip=replace(stills.clip, frames=frames), labels=labels, listed_values={})

    return perturb_clip


def _paint_stills(paint: Callable[..., GreyArray], *parameters: float) -> ClipPerturbation:
    def perturb_clip(traced: TracedClip) -> TracedClip:
        (stills, sector), random = _extract_still_pair(traced), np.random.default_rng(0)
        phases = zip(stills.clip.frames, stills.labels, strict=True)
        frames = [paint(frame, labels, *parameters, random) * sector for frame, labels in phases]
        return replace(stills, clip=replace(stills.clip, frames=np.array(frames)))

    return perturb_clip


ACQUISITION_PERTURBATIONS: dict[str, ClipPerturbation] = {
    "depth to just past the valve": _reduce_depth,
    "60-degree sector": _narrow_sector,
    "zoomed to the ventricle": _zoom_clip,
    "gain x0.4": _map_frames(lambda frame: frame * 0.4),
    "gain x1.4, clipped": _map_frames(lambda frame: frame * 1.4),
    "gamma 1.6": _map_frames(lambda frame: 255 * (frame / 255) ** 1.6),
    "speckle smoothed": _map_frames(lambda frame: cv2.medianBlur(frame, 7)),
    "JPEG quality 20": _map_frames(lambda frame: artefacts.compress_as_jpeg(frame, 20)),
    "112 pixels": lambda traced: _resize_clip(traced, 112),
}
# Each has a parameter beyond the range that training samples from.
ANATOMY_PERTURBATIONS: dict[str, ClipPerturbation] = {
    "globular": _warp_stills(shapes.make_globular_warps(1.7), shapes.make_globular_warps(1.85)),
    "apical aneurysm": _warp_stills(shapes.make_aneurysm_warps(1.65, 15), shapes.make_aneurysm_warps(1.9, 15)),
    "hypertrophic": _warp_stills(shapes.make_hypertrophy_warps(0.7, 0.7), shapes.make_hypertrophy_warps(0.62, 0.7)),
    "small": _warp_stills(shapes.make_small_ventricle_warps(0.62)),
    "large right ventricle": _warp_stills(shapes.make_large_right_ventricle_warps(2.4)),
    "effusion": _paint_stills(artefacts.with_effusion, 1.6),
    "near-field haze": _paint_stills(artefacts.with_haze, 0.6, 0.7),
    "lateral dropout": _paint_stills(lambda frame, labels, _: artefacts.with_dropout(frame, labels, 0.08, 0.7, -0.4)),
    "contrast": _paint_stills(artefacts.with_contrast, 0.65, 0.75),
}
PERTURBATIONS = ACQUISITION_PERTURBATIONS | ANATOMY_PERTURBATIONS
