"""A measurement: the values, with the frames and beats that they come from."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

from ..core.beat import MeasuredBeat
from ..core.clip import Acquisition
from ..utils.arrays import FloatArray
from .geometry.frame import FrameGeometry
from .values import MeasuredValues


@dataclass(frozen=True, eq=False)
class Measurement(MeasuredValues):
    """A value that is unknown or withheld is None. A pair has the frames and beats of its four-chamber view."""

    acquisition: Acquisition
    """The clip's acquisition, with the user's overrides applied."""
    frames: tuple[FrameGeometry | None, ...]
    volumes: FloatArray
    """For each frame: millilitres if `calibrated`, else percent of the largest. NaN where there is no cavity."""
    filtered_volumes: FloatArray
    beats: tuple[MeasuredBeat, ...] = ()

    def with_values(self, values: MeasuredValues) -> "Measurement":
        return replace(self, **{field.name: getattr(values, field.name) for field in fields(MeasuredValues)})

    @property
    def used_beats(self) -> list[MeasuredBeat]:
        return [beat for beat in self.beats if beat.is_counted]

    @property
    def shown_frames(self) -> tuple[int, int]:
        """The frames for a figure: the first counted beat's end-diastole and end-systole, or else any two."""
        beats = self.used_beats
        return (beats[0].ed_frame, beats[0].es_frame) if beats else (0, len(self.frames) // 2)

    @cached_property
    def doubtful_frames(self) -> list[int]:
        return sorted({frame for finding in self.findings for frame in finding.frames})

    @cached_property
    def phases(self) -> dict[int, str]:
        """The label "ED" or "ES" of each beat's two frames, by frame index."""
        return {beat.ed_frame: "ED" for beat in self.beats} | {beat.es_frame: "ES" for beat in self.beats}
