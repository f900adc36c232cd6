"""Select the frames to which a correction is propagated."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ..core.discontinuities import split_at_discontinuities
from ..core.mask_corrections import MaskCorrections
from ..measurement.result import Measurement

_DEFAULT_RADIUS_FRAMES = 10


@dataclass(frozen=True)
class PropagationPlan:
    frames: set[int]
    """The frames that get their model masks back, and are then propagated to again."""
    sources: dict[int, list[list[int]]]
    """For each source frame, its backward and its forward path, each only if it has a frame in `frames`."""


def plan_propagation(
    centre: int,
    measurement: Measurement,
    corrections: MaskCorrections,
    user_edited_frames: frozenset[int],
    sources: Iterable[int],
) -> PropagationPlan:
    """Plan what changes with the correction at frame `centre`. `sources` are the `carried_from` with an outline."""
    beat_lengths = [beat.span[1] - beat.span[0] for beat in measurement.beats]
    radius = max(2, round(np.median(beat_lengths))) if beat_lengths else _DEFAULT_RADIUS_FRAMES
    fixed_frames = user_edited_frames | corrections.irreversible_frames
    # Only the user changes an end-diastole or an end-systole, so that no other beat's EF changes.
    beat_ends = {frame for beat in measurement.beats if beat.left_out != "cut short" for frame in beat.span}
    stop_frames = fixed_frames | beat_ends

    def list_paths(source: int) -> list[list[int]]:
        passable_frames = set(find_containing_frame_range(source, measurement)) - stop_frames
        paths = (range(source + step, source + step * radius, step) for step in (-1, 1))
        return [list(takewhile(passable_frames.__contains__, path)) for path in paths]

    frames = {centre}.union(*list_paths(centre))
    # Beats and corrections may have changed since, so a carried frame can now lie outside its source's paths.
    for frame in corrections.carried_frames:
        if all(abs(frame - centre) <= abs(frame - source) for source in corrections.carried_from):
            frames.add(frame)
    frames -= fixed_frames
    if centre in corrections.carried_from:
        # A carried frame that the user has since made a beat's end keeps the mask that they saw then.
        frames -= stop_frames - {centre}
    paths_by_source = {
        source: [path for path in list_paths(source) if frames.intersection(path)]
        for source in sources
        if source in corrections.originals
    }
    return PropagationPlan(frames, paths_by_source)


def find_containing_frame_range(frame: int, measurement: Measurement) -> range:
    """Return the frames that show the heart at the same position and scale as `frame`."""
    frames, discontinuities = range(len(measurement.frames)), measurement.acquisition.breaks
    frame_ranges = split_at_discontinuities(frames, discontinuities, "pixel size", "zoom", "cut")
    return next(frame_range for frame_range in frame_ranges if frame in frame_range)
