"""A heartbeat's frames and values, as they are measured and stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

type BeatKind = Literal["systole", "filling", "cut systole", "cut filling", "chosen", "paper"]
type BeatExclusionReason = Literal[
    "premature", "after a premature beat", "excluded", "no ejection", "across a break", "cut short", "in shadow"
]


@dataclass(frozen=True)
class Beat:
    """An end-diastole and the end-systole that follows it, or precedes it in a filling and by the paper's rules."""

    ed_frame: int
    es_frame: int
    kind: BeatKind
    left_out: BeatExclusionReason | None = None
    """Why the beat is not in the mean."""

    @property
    def span(self) -> tuple[int, int]:
        return min(self.ed_frame, self.es_frame), max(self.ed_frame, self.es_frame)

    @property
    def frame_range(self) -> range:
        return range(self.span[0], self.span[1] + 1)


@dataclass(frozen=True)
class MeasuredBeat(Beat):
    ef_percent: float | None = None
    edv_ml: float | None = None
    esv_ml: float | None = None
    endocardial_strain_percent: float | None = None
    """Longitudinal strain, as the change in the length of the endocardial border. It is not speckle tracking."""

    @property
    def is_counted(self) -> bool:
        """Whether the beat contributes to the clip's EF."""
        return self.left_out is None and self.ef_percent is not None


def list_endpoint_frames(beats: Iterable[Beat]) -> list[int]:
    return [frame for beat in beats for frame in beat.span]
