"""What the user decided besides painting. Saved, exported and re-imported with the masks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from ..core.body import PatientBody
from ..core.choices import RULE_SETS, VOLUME_METHODS, RuleSet, VolumeMethod
from ..core.clip import Acquisition
from ..core.mask_corrections import FRAME_SET_FIELDS
from ..core.records import Storable, create_damaged_record_error
from ..storage.migrations.documents.overrides import migrate_overrides
from ..utils.arrays import PixelSize
from ..utils.errors import InputError
from .geometry.frame import Landmarks

FORMAT_VERSION = 2
_MIN_SETTING_VALUE, _MAX_SETTING_VALUE = 0.001, 10_000


def validate_frame_index(frame: int, frame_count: int) -> None:
    if not 0 <= frame < frame_count:
        raise InputError(f"There is no frame {frame}: the clip's frames are 0 to {frame_count - 1}.")


@dataclass(frozen=True)
class ChosenBeat:
    """A beat that replaces every automatic beat that it overlaps."""

    ed_frame: int
    es_frame: int
    fixed: bool = True
    """Whether the user named these frames. If not, they are only pinned, so that a correction does not move
    end-diastole or end-systole to an uncorrected neighbour."""
    included: bool | None = None
    """If None, the rhythm decides whether the beat counts."""


@dataclass(frozen=True)
class Overrides(Storable):
    method: VolumeMethod = "area-length"
    beats: tuple[ChosenBeat, ...] = ()
    find_beats: bool = True
    landmarks: Mapping[int, Landmarks] = field(default_factory=dict)
    corrected_frames: frozenset[int] = frozenset()
    carried_frames: frozenset[int] = frozenset()
    """Frames that a neighbour's correction was carried to."""
    carried_from: frozenset[int] = frozenset()
    pixel_size_mm: PixelSize | None = None
    frame_rate_hz: float | None = None
    measure_anyway: bool = False
    """Whether to give an EF, marked for review, although the model rejects the view or the border."""
    rules: RuleSet = "ours"
    body: PatientBody = field(default_factory=PatientBody)
    """Each value that is given replaces the header's."""

    @classmethod
    def for_frames(cls, ed_frame: int, es_frame: int) -> "Overrides":
        """Measure these two frames instead of finding beats."""
        return cls(beats=(ChosenBeat(ed_frame, es_frame),), find_beats=False)

    @property
    def user_edited_frames(self) -> frozenset[int]:
        """The frames whose mask or landmarks the user set."""
        return self.corrected_frames | frozenset(self.landmarks)

    @property
    def changed_frames(self) -> frozenset[int]:
        """The frames whose mask is not the model's."""
        return self.corrected_frames | self.carried_frames

    @property
    def has_corrections(self) -> bool:
        """Whether the user changed an outline, a landmark or a beat."""
        return bool(self.user_edited_frames or self.carried_frames or (self.beats and self.find_beats))

    def without_corrections(self) -> "Overrides":
        """Remove the corrections, and keep the settings: the method, the calibration, the body and `for_frames`."""
        no_frames: dict[str, Any] = dict.fromkeys(FRAME_SET_FIELDS, frozenset())
        return replace(self, beats=() if self.find_beats else self.beats, landmarks={}, **no_frames)

    def is_comparable_to(self, other: "Overrides") -> bool:
        """Return whether an EF under these overrides is comparable to an EF under `other`."""
        return (self.method, self.rules) == (other.method, other.rules)

    def get_frame_state(self, frame: int) -> Literal["corrected", "carried", ""]:
        """Return "corrected", "carried", or "" for a frame that the user did not edit."""
        if frame in self.corrected_frames or frame in self.landmarks:
            return "corrected"
        return "carried" if frame in self.carried_frames else ""

    def get_pixel_shape(self, acquisition: Acquisition) -> PixelSize:
        return self.pixel_size_mm or acquisition.pixel_shape

    def apply_to_acquisition(self, acquisition: Acquisition, frame_count: int) -> Acquisition:
        if self.pixel_size_mm:
            acquisition = replace(acquisition, pixel_size_mm=self.pixel_size_mm, pixel_size_from="the user")
        if self.frame_rate_hz:
            times = np.arange(frame_count) / self.frame_rate_hz
            acquisition = replace(acquisition, frame_times_s=times, frame_times_from="the user")
        return acquisition

    def validate_values(self, frame_count: int) -> None:
        """Raise InputError unless these overrides are valid for a clip of `frame_count` frames."""
        if self.method not in VOLUME_METHODS:
            raise InputError(f"There is no volume method called {self.method}. Choose {' or '.join(VOLUME_METHODS)}.")
        if self.rules not in RULE_SETS:
            raise InputError(f"There are no rules called {self.rules}. Choose {' or '.join(RULE_SETS)}.")
        self.body.validate_values()
        beat_frames = [frame for beat in self.beats for frame in (beat.ed_frame, beat.es_frame)]
        for frame in (*beat_frames, *self.user_edited_frames, *self.carried_frames, *self.carried_from):
            validate_frame_index(frame, frame_count)
        if any(beat.ed_frame == beat.es_frame for beat in self.beats):
            raise InputError("End-diastole and end-systole must be two different frames.")
        for value in (*(self.pixel_size_mm or ()), self.frame_rate_hz):
            if value is not None and not _MIN_SETTING_VALUE <= value <= _MAX_SETTING_VALUE:
                limits = f"from {_MIN_SETTING_VALUE} to {_MAX_SETTING_VALUE}"
                raise InputError(f"A pixel size or a frame rate must be {limits}, not {value}.")

    def to_record(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **super().to_record()}

    @classmethod
    def from_record(cls, record: object) -> Self:
        document = migrate_overrides(record if isinstance(record, dict) else {})
        if isinstance(version := document.get("format_version"), int) and version > FORMAT_VERSION:
            raise InputError("The overrides were saved by a newer LVEFEstimator. Update it to open them.")
        # A default in place of a missing key would silently drop the user's work.
        if missing_keys := sorted(cls().to_record().keys() - document.keys()):
            raise create_damaged_record_error(cls, f"it lacks {', '.join(missing_keys)}")
        overrides = super().from_record(document)
        overrides.body.validate_values()
        return overrides
