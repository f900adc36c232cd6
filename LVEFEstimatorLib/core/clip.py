"""An echocardiogram as the rest of the library sees it."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..utils.arrays import FloatArray, GreyArray, MaskArray, PixelSize
from ..utils.errors import InputError
from .body import PatientBody
from .discontinuities import Discontinuity
from .panes import Pane
from .records import Storable

SECONDS_PER_UNIT = {"s": 1, "sec": 1, "ms": 0.001, "msec": 0.001}
type PatientChecksums = Mapping[str, str]
"""A checksum of each detail that a DICOM header gives of its patient, by its keyword."""


@dataclass(frozen=True)
class SpatialPlacement:
    """Where a stack of frames lies in space (LPS, millimetres), so that its masks can be written to lie on it."""

    axes: tuple[float, ...]
    """Nine numbers: the step from one column to the next, then from row to row, then from frame to frame."""
    origin: tuple[float, ...]

    @classmethod
    def from_arrays(cls, axes: FloatArray, origin: FloatArray) -> "SpatialPlacement":
        return cls(tuple(axes.ravel().tolist()), tuple(origin.tolist()))


@dataclass(frozen=True)
class ClipSource:
    """Where a clip came from, and what its header says besides the pixels."""

    path: str | None = None
    sop_instance_uids: tuple[str, ...] = ()
    """One for a DICOM cine; one for each frame of a directory of DICOM stills."""
    series_instance_uid: str | None = None
    study_instance_uid: str | None = None
    heart_rate_bpm: float | None = None
    placement: SpatialPlacement | None = None
    checksums: tuple[str, ...] = ()
    """The checksums of its files, as they were read. Empty unless the clip is all that they hold."""
    body: PatientBody = field(default_factory=PatientBody)
    patient: PatientChecksums | None = field(default=None, compare=False, repr=False)
    """Never stored: an ID can be found from its checksum by trying them all."""


@dataclass(frozen=True)
class EcgTrace:
    """A trace to draw under the volume curve."""

    frames: tuple[float, ...]
    """Fractional frame indices, in order. The first and last few may lie outside the clip."""
    heights: tuple[float, ...]
    """From -1 to 1, upwards as in the image."""

    def scale_below_curve(self, low: float, high: float, frame_count: int) -> tuple[list[float], list[float]]:
        """Return the points within the clip, scaled to lie below a curve that runs from `low` to `high`."""
        points = [point for point in zip(self.frames, self.heights, strict=True) if 0 <= point[0] <= frame_count - 1]
        max_height, scale = max(self.heights), (high - low) / 4 / (max(self.heights) - min(self.heights) or 1)
        return [frame for frame, _ in points], [low - (max_height - height) * scale for _, height in points]


@dataclass(frozen=True, eq=False)
class Acquisition(Storable):
    """All that measuring needs to know of a clip besides its masks. An unknown value is None.

    `pixel_size_mm` and `frame_times_s` accept any sequence of numbers.
    """

    pixel_size_mm: PixelSize | None = None
    frame_times_s: FloatArray | None = None
    pixel_size_from: str = "the caller"
    frame_times_from: str = "the caller"
    pixel_size_doubt: str | None = None
    """The message on why the header's pixel size was rejected."""
    pixel_aspect: float = 1.0
    """Height of a pixel over its width; used only if the size is unknown."""
    source: ClipSource = field(default_factory=ClipSource)
    remark: str | None = None
    """The message on any other mismatch between the header and the pixels."""
    breaks: tuple[Discontinuity, ...] = ()
    """In the order of their frames. `pixel_size_mm` is that of the first frame."""
    r_wave_frames: tuple[float, ...] = ()
    """The peaks of the ECG's R waves, in order, as fractional frame indices. Some may lie outside the clip."""
    ecg: EcgTrace | None = None
    trim: tuple[int, int] | None = None
    """The first and the last frame of the part that was chosen on the scanner, if that is not the whole clip."""
    panes: tuple[Pane, ...] = ()
    """The panes that the header lists for a dual or quad screen."""

    def __post_init__(self) -> None:
        if self.pixel_size_mm is not None:
            size = _to_finite_vector(self.pixel_size_mm)
            if size is None or len(size) != 2 or size.min() <= 0:
                raise InputError(
                    "pixel_size_mm must be two positive numbers, a pixel's width and height, or None if they are "
                    f"unknown, not {reprlib.repr(self.pixel_size_mm)}."
                )
            object.__setattr__(self, "pixel_size_mm", tuple(size.tolist()))
        if self.frame_times_s is not None:
            times_s = _to_finite_vector(self.frame_times_s)
            if times_s is None or (np.diff(times_s) <= 0).any():
                raise InputError(
                    "frame_times_s must be increasing numbers, each frame's time in seconds, or None if they are "
                    f"unknown, not {reprlib.repr(self.frame_times_s)}."
                )
            object.__setattr__(self, "frame_times_s", times_s)

    def validate_frame_count(self, frame_count: int) -> None:
        if self.frame_times_s is not None and len(self.frame_times_s) != frame_count:
            raise InputError(
                f"frame_times_s has {len(self.frame_times_s)} times, but the clip has {frame_count} frames. Give one "
                "time for each frame, or None."
            )

    def with_source(self, source: ClipSource) -> "Acquisition":
        return replace(self, source=source)

    @property
    def pixel_shape(self) -> PixelSize:
        """The pixel size in millimetres, or failing that in pixel widths: enough for shapes and ratios."""
        return self.pixel_size_mm or (1.0, self.pixel_aspect)

    def complete_pixel_size_mm(self, width_mm: float, height_mm: float) -> PixelSize | None:
        """Complete a size that the user typed: a side of 0 follows from the other and the pixel's aspect ratio."""
        aspect = self.pixel_shape[1] / self.pixel_shape[0]
        return (width_mm or height_mm / aspect, height_mm or width_mm * aspect) if width_mm or height_mm else None

    @property
    def frame_rate_hz(self) -> float | None:
        """The frame rate, which is the mean if the frames are unevenly spaced."""
        times = self.frame_times_s
        return None if times is None or len(times) < 2 else (len(times) - 1) / float(times[-1] - times[0])

    def compute_time_axis(self, frame_count: int) -> FloatArray:
        """Return each frame's time in seconds, or its index if the times are unknown."""
        return np.arange(frame_count, dtype=float) if self.frame_times_s is None else self.frame_times_s

    def build_sequence_index(self, frame_count: int) -> tuple[str, str, list[str]]:
        """Return the name, the unit and the values of a Slicer sequence's index."""
        # Slicer takes values less than 0.001 apart for the same item.
        if self.frame_times_s is None or (np.diff(self.frame_times_s) < 0.0012).any():
            return "frame", "", [str(frame) for frame in range(frame_count)]
        return "time", "s", [f"{time:.6f}" for time in self.frame_times_s]

    def to_record(self) -> dict[str, Any]:
        record = super().to_record()
        del record["source"]["patient"]
        return record


@dataclass(frozen=True, eq=False)
class Clip:
    frames: GreyArray
    """Frames x rows x columns."""
    acquisition: Acquisition = field(default_factory=Acquisition)
    colour: MaskArray | None = None
    """For each frame, on a coarse grid, which cells were coloured; None if none was."""

    def with_acquisition(self, acquisition: Acquisition) -> "Clip":
        return replace(self, acquisition=acquisition)


def build_acquisition_from_spacing(spacing_mm: PixelSize, origin: str) -> Acquisition:
    """Interpret a grid's spacing. Programs write exactly 1 mm when they know only a pixel's aspect ratio."""
    if not (all(np.isfinite(spacing_mm)) and min(spacing_mm) > 0):
        return Acquisition()
    if np.isclose(spacing_mm, 1, rtol=0, atol=1e-6).any():
        return Acquisition(pixel_aspect=spacing_mm[1] / spacing_mm[0])
    return Acquisition(spacing_mm, pixel_size_from=origin)


def normalize_frame_times_s(times_s: FloatArray) -> FloatArray | None:
    """Shift the times to start at 0. Return None unless they increase, at 2.5 to 600 frames per second.

    Steps of 1 s or 1 ms are the defaults of programs that know no frame rate.
    """
    steps = np.diff(times_s)
    return times_s - times_s[0] if len(steps) and (steps > 0).all() and 1 / 600 < np.median(steps) < 0.4 else None


def _to_finite_vector(values: object) -> FloatArray | None:
    try:
        vector = np.asarray(values, float)
    except (TypeError, ValueError):
        return None
    return vector if vector.ndim == 1 and np.isfinite(vector).all() else None
