"""The EchoNet-Dynamic data set, in the layout of its official download."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from ..io.reader import read_clip
from ..measurement.geometry.frame import MIN_CAVITY_PIXEL_COUNT
from ..utils.arrays import GreyArray
from ..utils.csv_reader import CsvRow, read_csv_table
from ..utils.errors import InputError
from .traced_clips import DataSet, TracedClip

FILE_LIST_NAME, _TRACINGS_FILE_NAME = "FileList.csv", "VolumeTracings.csv"
_SPLIT_CODES = {"training": "TRAIN", "validation": "VAL", "testing": "TEST"}
_ENDPOINT_COLUMNS = ("X1", "Y1", "X2", "Y2")
# Outlines are rasterized at this multiple of the resolution, since OpenCV fills every pixel that an edge touches.
_SUPERSAMPLING_FACTOR = 8


class EchoNetDataSet(DataSet):
    """Four-chamber videos, each with two traced frames and the clinical EF. Each video counts as one patient."""

    title = "EchoNet-Dynamic"
    licence = "EchoNet-Dynamic's research use agreement"
    citation = 'D. Ouyang et al., "Video-based AI for beat-to-beat assessment of cardiac function", Nature 580, 2020'

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._videos: dict[str, tuple[str, float]] = {}  # The split and the EF.
        self._chords: dict[str, dict[int, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
        self._errors: dict[str, str] = {}
        for name, row in self._read_rows(FILE_LIST_NAME, ("EF", "Split")):
            try:
                self._register_video(name, row)
            except ValueError as error:
                self.record_exclusion(f"line {row.line_number} of {FILE_LIST_NAME}", error)
        for name, row in self._read_rows(_TRACINGS_FILE_NAME, (*_ENDPOINT_COLUMNS, "Frame")):
            try:
                frame = row.parse_int("Frame")
                endpoints = [end for end in map(row.parse_float, _ENDPOINT_COLUMNS) if end is not None]
                if row.parse_error or frame is None or len(endpoints) < len(_ENDPOINT_COLUMNS):
                    raise ValueError(row.parse_error or "a cell is empty")
                self._chords[name][frame].append(endpoints)
            except ValueError as error:
                # Without one of its rows, a tracing would have a chord for its long axis, or a gap.
                self._errors.setdefault(name, f"line {row.line_number} of {_TRACINGS_FILE_NAME} is damaged: {error}")
        for name in sorted(self._chords.keys() - self._videos.keys()):
            self.record_exclusion(f"the tracings of {name}", f"{FILE_LIST_NAME} has no usable row for it")

    def list_clip_names(self, split: str) -> list[str]:
        code = _SPLIT_CODES.get(split, split.upper())
        if code not in _SPLIT_CODES.values():
            raise InputError(f"EchoNet-Dynamic has no split {split}. The splits are: {', '.join(_SPLIT_CODES)}.")
        return [name for name, (video_code, _) in self._videos.items() if video_code == code]

    def read_traced_clip(self, name: str) -> TracedClip | None:
        try:
            tracings = self._chords[name]
            if name in self._errors or len(tracings) != 2:
                raise InputError(self._errors.get(name, f"it has {len(tracings)} traced frames, and not two"))
            clip = read_clip(self.root / "Videos" / Path(f"{name}.avi").name)
            if invalid_frames := [frame for frame in tracings if not 0 <= frame < len(clip.frames)]:
                raise InputError(f"frame {invalid_frames[0]} is traced, but the video has {len(clip.frames)} frames")
            masks = {frame: _rasterize_chords(chords, clip.frames.shape[1:]) for frame, chords in tracings.items()}
        except InputError as error:
            self.record_exclusion(name, error)
            return None
        frames = tuple(sorted(masks, key=lambda frame: -np.count_nonzero(masks[frame])))
        labels = np.array([masks[frame] for frame in frames])
        return TracedClip(name, "4CH", clip, labels, frames, listed_values={"ef_percent": self._videos[name][1]})

    def _read_rows(self, filename: str, columns: tuple[str, ...]) -> Iterator[tuple[str, CsvRow]]:
        aliases = dict.fromkeys(("FileName", *columns), ())
        for row in read_csv_table(self.root / filename, aliases, aliases).rows:
            yield row.cells["FileName"].removesuffix(".avi"), row

    def _register_video(self, name: str, row: CsvRow) -> None:
        split, ef = row.cells["Split"].upper(), row.parse_float("EF")
        if row.parse_error or name in self._videos:
            raise ValueError(row.parse_error or f"{name} is listed before")
        if split not in _SPLIT_CODES.values():
            raise ValueError(f'Split is "{split}", and not TRAIN, VAL or TEST')
        if ef is None or not 1 < ef < 100:
            raise ValueError(f'EF is "{row.cells["EF"]}", and not a percentage')
        self._videos[name] = split, ef


def _rasterize_chords(chords: list[list[float]], shape: tuple[int, ...]) -> GreyArray:
    """The first chord is the long axis. The others' endpoints run down one wall and up the other."""
    endpoints = np.clip(np.reshape(chords[1:], (-1, 2, 2)), -max(shape), 2 * max(shape))
    supersampled = np.zeros([side * _SUPERSAMPLING_FACTOR for side in shape], np.uint8)
    if len(endpoints) > 2:
        outline = (np.concatenate([endpoints[:, 0], endpoints[::-1, 1]]) + 0.5) * _SUPERSAMPLING_FACTOR - 0.5
        cv2.fillPoly(supersampled, [outline.round().astype(np.int32)], 255)
    mask = cv2.resize(supersampled, shape[::-1], interpolation=cv2.INTER_AREA) > 127
    if np.count_nonzero(mask) < MIN_CAVITY_PIXEL_COUNT:
        raise InputError("one of its tracings encloses nothing")
    return mask.view(np.uint8)
