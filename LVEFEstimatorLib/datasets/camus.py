"""The CAMUS data set, in the layout of its official download."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.clip import Acquisition, Clip, ClipSource
from ..io.reader import translate_read_errors
from ..io.volumes.reader import open_stack
from ..utils.arrays import GreyArray
from ..utils.errors import InputError
from .traced_clips import CAVITY_LABEL, DataSet, TracedClip

CAMUS_VIEWS = ("4CH", "2CH")
SPLIT_DIRECTORY_NAME = "database_split"


class CamusDataSet(DataSet):
    """Each view as two frames, end-diastole and then end-systole, traced by CAMUS's cardiologists."""

    title = "CAMUS"
    licence = "CC BY-NC-SA 4.0, for non-commercial scientific research only"
    citation = (
        'S. Leclerc, E. Smistad, J. Pedrosa, A. Ostvik, et al., "Deep Learning for Segmentation using an Open '
        'Large-Scale Dataset in 2D Echocardiography", IEEE Transactions on Medical Imaging 38(9), 2198-2210, 2019. '
        "doi:10.1109/TMI.2019.2900516"
    )

    def list_clip_names(self, split: str) -> list[str]:
        split_path = self.root / SPLIT_DIRECTORY_NAME / f"subgroup_{split}.txt"
        if not split_path.is_file():
            splits = sorted(path.stem.removeprefix("subgroup_") for path in split_path.parent.glob("subgroup_*.txt"))
            raise InputError(f"{split_path} does not exist. The splits are: {', '.join(splits)}.")
        patients = split_path.read_text(encoding="utf-8-sig").split()
        return [f"{patient}_{view}" for patient in patients for view in CAMUS_VIEWS]

    def read_traced_clip(self, name: str) -> TracedClip:
        return self._read_parts(name, ("ED", "ES"))

    def read_sequences(self, split: str) -> list[TracedClip]:
        names = self.list_clip_names(split)
        return [self._read_sequence(name) for name in names if self._get_image_path(name, "half_sequence_gt").exists()]

    def _read_sequence(self, name: str) -> TracedClip:
        traced = self._read_parts(name, ("half_sequence",))
        frames = tuple(range(len(traced.labels)))
        first_area, last_area = (np.count_nonzero(labels == CAVITY_LABEL) for labels in traced.labels[[0, -1]])
        # Some half sequences run backwards.
        pair = (0, frames[-1]) if first_area > last_area else (frames[-1], 0)
        return replace(traced, traced_frame_indices=frames, ed_es_pairs=(pair,))

    def _read_parts(self, name: str, parts: tuple[str, ...]) -> TracedClip:
        frames, spacings = zip(*(self._read_image(self._get_image_path(name, part)) for part in parts), strict=True)
        labels = [self._read_image(self._get_image_path(name, f"{part}_gt"))[0] for part in parts]
        acquisition = Acquisition(spacings[0][:2], source=ClipSource(str(self._get_image_path(name, parts[0]))))
        patient, _, view = name.rpartition("_")
        return TracedClip(patient, view, Clip(np.concatenate(frames), acquisition), np.concatenate(labels))

    def _read_image(self, path: Path) -> tuple[GreyArray, tuple[float, float]]:
        if not path.is_file():
            raise InputError(f"{path} does not exist, though the split lists its patient.")
        try:
            with translate_read_errors(path):
                stack = open_stack(path)
                frames = np.array(list(stack.decode_frames()), np.uint8)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        return frames.reshape(stack.frame_count, stack.row_count, stack.column_count), stack.spacing_mm

    def _get_image_path(self, name: str, part: str) -> Path:
        return self.root / "database_nifti" / name.rpartition("_")[0] / f"{name}_{part}.nii.gz"
