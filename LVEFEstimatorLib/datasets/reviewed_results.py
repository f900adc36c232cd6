"""A results directory as a data set for training and evaluation."""

from functools import cache
from pathlib import Path

import numpy as np

from ..core.clip import Clip
from ..inference.localization import localize_ventricle
from ..inference.model import Model
from ..preprocessing.orientation import reorient_images
from ..storage.repository import ResultsRepository
from ..storage.stored_result import StoredResult
from ..utils.errors import InputError
from .traced_clips import TRACED_VIEW_NAMES, DataSet, TracedClip
from .training_frames import select_training_views

_VALIDATION_FRACTION = 0.2


class ResultsDataSet(DataSet):
    """One patient in five is for validation. The patient's checksum decides, so adding patients moves no other."""

    title = "Results of LVEFEstimator"
    licence = "the terms of the laboratory's own data"
    citation = ""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._repository, self._load_model = ResultsRepository(root), cache(Model)
        views = select_training_views(self._repository, self._check_has_ef)
        self._views = dict(sorted({view.result.get_view_name(view.role): view for view in views}.items()))
        if len({view.patient_key for view in views if view.review_rank}) > 1:
            self.title += ", corrected, accepted or drawn elsewhere"
            for name in [name for name, view in self._views.items() if not view.review_rank]:
                self.record_exclusion(name, "no one has corrected or accepted its outlines")
                del self._views[name]
        else:
            self.title += ", model-labelled"
            self.notes["Fewer than two patients were corrected or accepted, so the model's own outlines count."] = None

    def list_clip_names(self, split: str) -> list[str]:
        keys = sorted({view.patient_key for view in self._views.values()})
        validation_keys = {key for key in keys if int(key, 16) < _VALIDATION_FRACTION * 16 ** len(key)}
        # With two patients or more, neither split is empty.
        validation_keys = (validation_keys | set(keys[:1])) - set(keys[-1:])
        splits = {"training": set(keys) - validation_keys, "validation": validation_keys, "all": set(keys)}
        if split not in splits:
            raise InputError(f"Results have no split {split}. The splits are: {', '.join(splits)}.")
        return [name for name, view in self._views.items() if view.patient_key in splits[split]]

    def read_traced_clip(self, name: str) -> TracedClip | None:
        view = self._views[name]
        try:
            reopened = view.reopen_exam(self._repository.search_roots)
            clip, analysis = reopened.clips[view.role], reopened.exam.views[view.role]
            if (measurement := analysis.measurement).ef_percent is None:
                raise InputError(" ".join(measurement.reasons))
        except InputError as error:
            self.record_exclusion(name, error)
            return None
        pairs = view.select_frames(analysis).pairs
        frames = sorted({frame for pair in pairs for frame in pair})
        if (orientation := analysis.provenance.orientation) is None:
            pixel_size = measurement.acquisition.pixel_shape
            localization = localize_ventricle(clip.frames, pixel_size, self._load_model().localizer, None)
            orientation = localization.orientation if localization else "upright"
        return TracedClip(
            view.patient_key,
            TRACED_VIEW_NAMES.get(view.role, ""),
            Clip(reorient_images(clip.frames, orientation), measurement.acquisition),
            reorient_images(np.array([analysis.cavity[frame] for frame in frames]), orientation).astype(np.uint8),
            tuple(frames),
            tuple((frames.index(ed_frame), frames.index(es_frame)) for ed_frame, es_frame in pairs),
            {quantity: getattr(measurement, quantity) for quantity in ("ef_percent", "edv_ml", "esv_ml")},
            name,
        )

    def _check_has_ef(self, result: StoredResult) -> bool:
        if not (has_ef := result.record.measurement.ef_percent is not None):
            self.record_exclusion(result.directory.name, "it has no EF")
        return has_ef
