"""An analysis that is being corrected. An edit measures only the frames that it changes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..core.beat import Beat
from ..core.choices import RuleSet
from ..core.clip import Acquisition
from ..core.mask_corrections import MaskCorrections
from ..core.mask_sequence import MaskSequence, Segmentation
from ..core.packed_mask import PackedMask, decode_masks_by_frame, encode_masks_by_frame
from ..core.provenance import Provenance
from ..core.structures import LV_CAVITY, Structure, find_structure
from ..measurement.analysis import Analysis, copy_frame_sets
from ..measurement.geometry.frame import FrameGeometry, Landmarks, measure_frame
from ..measurement.overrides import Overrides, validate_frame_index
from ..measurement.result import Measurement
from ..measurement.ventricle import aggregate_frame_geometries
from ..storage.migrations.documents.draft import upgrade_draft_record
from ..utils.arrays import MaskArray, PixelSize, Point
from ..utils.errors import InputError
from . import beats
from .contour_edits import LANDMARK_HANDLES, EditableOutline
from .editable_masks import EditableMasks
from .propagation import FrameGetter
from .propagation_range import PropagationPlan, find_containing_frame_range, plan_propagation

FORMAT_VERSION, _CAVITY_ONLY_FORMAT_VERSION = 2, 1
type _GeometryCacheKey = tuple[PackedMask, PixelSize, Landmarks | None, RuleSet]


@dataclass(frozen=True, eq=False)
class Draft:
    """Each edit returns a new draft. Landmarks, beats, `overrides` and `measurement` describe only the cavity.

    A `pictures` parameter is a function that returns the clip's frame at an index.
    """

    editable_masks: Mapping[Structure, EditableMasks]
    acquisition: Acquisition
    provenance: Provenance
    overrides: Overrides
    imported_automatic_ef_percent: float | None = None
    _geometry_cache: dict[_GeometryCacheKey, FrameGeometry | None] = field(default_factory=dict, repr=False)
    """Shared with the drafts that derive from this one, so that no mask is measured twice."""

    @classmethod
    def of(cls, analysis: Analysis) -> "Draft":
        editable_masks = {
            structure: EditableMasks(structure, masks, analysis.get_corrections(structure))
            for structure, masks in analysis.segmentation.items()
        }
        settings = analysis.acquisition, analysis.provenance, analysis.overrides
        draft = cls(editable_masks, *settings, analysis.automatic_ef_percent)
        draft._geometry_cache.update(zip(draft._build_cache_keys(), analysis.measurement.frames, strict=True))
        return draft

    @property
    def segmentation(self) -> Segmentation:
        return {structure: editable.masks for structure, editable in self.editable_masks.items()}

    @property
    def cavity(self) -> MaskSequence:
        return self.editable_masks[LV_CAVITY].masks

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.cavity.shape

    @property
    def has_corrections(self) -> bool:
        """Whether the user changed a mask of any structure, a landmark or a beat."""
        corrections = self._other_corrections.values()
        return self.overrides.has_corrections or any(other.changed_frames for other in corrections)

    @cached_property
    def measurement(self) -> Measurement:
        geometries = list(self.iterate_frame_geometries())
        return aggregate_frame_geometries(geometries, self.acquisition, self.overrides, self.provenance)

    @cached_property
    def automatic_ef_percent(self) -> float | None:
        """The EF without the corrections, or None if the cavity has none."""
        if not self.overrides.has_corrections:
            return None
        if self._get_editable(LV_CAVITY).corrections.irreversible_frames:
            return self.imported_automatic_ef_percent
        return self._remove_corrections().measurement.ef_percent

    def iterate_frame_geometries(self) -> Iterator[FrameGeometry | None]:
        """Do the work of `measurement` one frame at a time, for a caller that must not block."""
        return map(self._get_geometry, self._build_cache_keys())

    def mask(self, frame: int, structure: Structure = LV_CAVITY) -> MaskArray:
        return self._get_editable(structure).masks[frame]

    def outline(self, frame: int, structure: Structure = LV_CAVITY) -> EditableOutline | None:
        if not self._has_outline(frame, structure):
            return None
        geometry = self.measurement.frames[frame] if structure == LV_CAVITY else None
        pixel_size = self.overrides.get_pixel_shape(self.acquisition)
        return EditableOutline.from_mask(self.mask(frame, structure), geometry, pixel_size)

    def get_user_edited_frames(self, structure: Structure = LV_CAVITY) -> frozenset[int]:
        """Return the frames on which the user set the structure's mask or landmarks."""
        corrected_frames = self._get_editable(structure).corrections.corrected_frames
        return corrected_frames.union(self._get_landmarks(structure))

    def analysis(self) -> Analysis:
        return Analysis(
            self.segmentation,
            self.acquisition,
            self.overrides,
            self.provenance,
            self.measurement,
            self.automatic_ef_percent,
            self._get_editable(LV_CAVITY).corrections.originals,
            other_corrections=self._other_corrections,
        )

    def with_overrides(self, overrides: Overrides) -> "Draft":
        """Change settings such as the method and the pixel size."""
        overrides.validate_values(len(self.cavity))
        imported_ef = self.imported_automatic_ef_percent if overrides.is_comparable_to(self.overrides) else None
        cavity = self._get_editable(LV_CAVITY)
        draft = replace(self, overrides=overrides, imported_automatic_ef_percent=imported_ef)
        return draft._with_editable(replace(cavity, corrections=copy_frame_sets(overrides, cavity.corrections)))

    def with_mask(
        self, frame: int, mask: MaskArray, pictures: FrameGetter | None = None, structure: Structure = LV_CAVITY
    ) -> "Draft":
        return self.with_masks({frame: mask}, pictures, structure)

    def with_masks(
        self, masks: Mapping[int, MaskArray], pictures: FrameGetter | None = None, structure: Structure = LV_CAVITY
    ) -> "Draft":
        """Replace masks. A frame that gets the model's mask back loses its correction, with what was carried from it.

        If `pictures` is given, what was carried from a frame follows its new mask.
        """
        editable = self._get_editable(structure)
        if not (changed_masks := editable.pack_changed_masks(masks)):
            return self
        draft = self._with_editable(editable.with_painted_masks(changed_masks))
        for source in sorted(editable.corrections.carried_from.intersection(changed_masks)):
            if pictures or source not in draft._get_editable(structure).corrections.carried_from:
                draft = draft._propagate_around_frame(source, draft._get_editable(structure), pictures)
        return draft._pin_beat_frames(self, structure)

    def with_carried_masks(
        self, masks: Mapping[int, MaskArray], pictures: FrameGetter, structure: Structure = LV_CAVITY
    ) -> "Draft":
        """Replace masks, and propagate each new correction to its neighbours."""
        if (draft := self.with_masks(masks, pictures, structure)) is self:
            return self
        old_masks, new = self._get_editable(structure).masks.packed_masks, draft._get_editable(structure)
        sources = new.corrections.corrected_frames.intersection(masks, new.corrections.originals)
        for frame in sorted(sources - new.corrections.carried_from):
            if new.masks.packed_masks[frame] != old_masks[frame] and draft._has_outline(frame, structure):
                draft = draft.carried(frame, pictures, structure)
        return draft._preserve_beat_inclusion(self)

    def dragged(
        self, frame: int, handle: int, point: Point, pictures: FrameGetter, structure: Structure = LV_CAVITY
    ) -> "Draft":
        """Move a handle of the frame's outline to `point` (column, row), and propagate the correction."""
        outline = self._require_outline(frame, structure)
        mask = outline.update_mask(self.mask(frame, structure), outline.with_handle_dragged(handle, point))
        draft = self.with_carried_masks({frame: mask}, pictures, structure)
        # Landmarks that the user has set are no longer derived from the mask.
        if (landmarks := self._get_landmarks(structure).get(frame)) and handle in LANDMARK_HANDLES:
            return draft.with_landmarks(frame, outline.with_landmark_at(landmarks, handle, point))
        return draft

    def preview_drag(self, frame: int, handle: int, point: Point) -> "Draft | None":
        """Drag the cavity without propagating, to show the EF early. Return None if propagation may change the EF.

        The EF is read at the beats' end-diastoles and end-systoles, which propagation skips. But it changes the curve
        between them, and so can change which beats count, mainly next to the clip's start or end. Elsewhere that is
        rare but possible, so the returned draft is for display only: never store or export it.
        """
        if self.overrides.rules == "paper" or frame in self.overrides.landmarks:
            return None
        outline, before = self._require_outline(frame, LV_CAVITY), self.measurement
        affected_frames = self._plan_propagation(frame, self._get_editable(LV_CAVITY)).frames | {frame}
        frame_range = find_containing_frame_range(frame, before)
        is_beat_end = any(frame in beat.span for beat in before.used_beats)
        if not is_beat_end or affected_frames & {frame_range[0], frame_range[-1]}:
            return None
        draft = self.with_mask(frame, outline.update_mask(self.mask(frame), outline.with_handle_dragged(handle, point)))
        if draft is self or frame not in draft.overrides.corrected_frames:
            return None
        old, new = ([(beat.span, beat.left_out) for beat in result.beats] for result in (before, draft.measurement))
        return draft if old == new else None

    def carried(self, frame: int, pictures: FrameGetter, structure: Structure = LV_CAVITY) -> "Draft":
        """Propagate a frame's correction to its neighbours."""
        validate_frame_index(frame, len(self.cavity))
        editable = self._get_editable(structure)
        if frame not in editable.corrections.corrected_frames:
            raise InputError(f"Frame {frame} has no correction to carry. Paint or erase on it first.")
        if not self._has_outline(frame, structure):
            raise InputError(f"Frame {frame} has no outline to carry.")
        editable.check_reversible([frame])
        draft = self._propagate_around_frame(frame, editable.with_propagation_source(frame), pictures)
        return draft._preserve_last_counted_beat(self)

    def reverted(self, frame: int, pictures: FrameGetter, structure: Structure = LV_CAVITY) -> "Draft":
        """Undo a frame's mask and landmarks, and what was carried from it."""
        validate_frame_index(frame, len(self.cavity))
        editable = self._get_editable(structure)
        editable.check_reversible([frame])
        draft = self._with_editable(restored := editable.with_restored_frames([frame]))
        if frame in self._get_landmarks(structure):
            landmarks = {index: points for index, points in self.overrides.landmarks.items() if index != frame}
            draft = replace(draft, overrides=replace(draft.overrides, landmarks=landmarks))
        if frame in editable.corrections.carried_from:
            draft = draft._propagate_around_frame(frame, restored, pictures)
        # No frame stays carried without a source.
        if not (editable := draft._get_editable(structure)).corrections.carried_from:
            draft = draft._with_editable(editable.with_restored_frames(editable.corrections.carried_frames))
        return draft._pin_beat_frames(self, structure)

    def applied_to_all_beats(self, beat: Beat, pictures: FrameGetter, structure: Structure = LV_CAVITY) -> "Draft":
        """Transfer the corrections at the ends of `beat` to the other beats, except where the user has drawn."""
        editable, pairs = self._get_editable(structure), self.list_transfer_pairs(beat, structure)
        masks = {target: editable.compute_transferred_mask(source, target) for source, target in pairs}
        draft = self.with_carried_masks(masks, pictures, structure)
        return draft._with_editable(draft._get_editable(structure).with_transfer_marks(masks.values()))

    def list_transfer_pairs(self, beat: Beat, structure: Structure = LV_CAVITY) -> list[tuple[int, int]]:
        """Return the source and target frame of each correction that `applied_to_all_beats` would transfer."""
        editable, user_edited_frames = self._get_editable(structure), self.get_user_edited_frames(structure)
        return [
            (source, target)
            for other in self.measurement.used_beats
            if other.span != beat.span
            for source, target in ((beat.ed_frame, other.ed_frame), (beat.es_frame, other.es_frame))
            if editable.can_transfer(source, target, user_edited_frames)
            and target in find_containing_frame_range(source, self.measurement)
        ]

    def without_corrections(self) -> "Draft":
        for editable in self.editable_masks.values():
            editable.check_reversible(editable.corrections.changed_frames)
        return self._remove_corrections()

    def with_corrections_of(self, previous: "Draft") -> "Draft":
        """Apply the corrections and settings of a previous draft of the same clip to this new run of a model.

        A corrected structure that the new run lacks is kept as it is.
        """
        draft = replace(self, overrides=previous.overrides)
        for structure, old in previous.editable_masks.items():
            masks = {frame: old.masks.packed_masks[frame] for frame in old.corrections.changed_frames}
            if new := self.editable_masks.get(structure):
                draft = draft._with_editable(new.with_replaced_masks(masks, old.corrections))
            elif masks:
                draft = draft._with_editable(old)
        return draft

    def with_landmarks(self, frame: int, landmarks: Landmarks) -> "Draft":
        overrides = replace(self.overrides, landmarks={**self.overrides.landmarks, frame: landmarks})
        return self.with_overrides(overrides)._pin_beat_frames(self)

    def with_landmark_slid(self, frame: int, handle: int, point: Point) -> "Draft":
        """Move the apex or an end of the annulus along the outline, without changing the mask."""
        outline, geometry = self._require_outline(frame, LV_CAVITY), self.measurement.frames[frame]
        assert geometry
        landmarks = outline.with_landmark_at(geometry.landmarks, handle, outline.find_nearest_point(point))
        return self.with_landmarks(frame, landmarks)

    def with_beat(self, ed_frame: int, es_frame: int) -> "Draft":
        """Add a beat, which replaces the beats that it overlaps."""
        return self.with_overrides(beats.add_beat(self.overrides, ed_frame, es_frame))

    def with_beat_frame(self, beat: Beat, phase: beats.CardiacPhase, frame: int) -> "Draft":
        """Make `frame` the end-diastole ("ed") or the end-systole ("es") of one of the measurement's beats."""
        return self.with_overrides(beats.set_beat_frame(self.overrides, self.measurement.beats, beat, phase, frame))

    def with_beat_toggled(self, beat: Beat) -> "Draft":
        """Exclude a beat that is in the mean, or include one that is not."""
        is_included = beat.left_out not in (None, "no ejection")
        return self.with_overrides(beats.set_beat_included(self.overrides, beat, is_included))

    def with_only_beat(self, beat: Beat) -> "Draft":
        overrides = self.overrides
        for other in self.measurement.beats:
            overrides = beats.set_beat_included(overrides, other, other.span == beat.span)
        return self.with_overrides(overrides)

    def with_automatic_beats(self) -> "Draft":
        """Discard the user's choice of beats. Corrected frames remain end-diastoles and end-systoles."""
        draft = self.with_overrides(replace(self.overrides, beats=(), find_beats=True))
        return draft._pin_beat_frames(draft._remove_corrections())

    def to_record(self) -> dict[str, Any]:
        def encode_masks(structure: Structure) -> list[str]:
            return [mask.encoded_text for mask in self.segmentation[structure].packed_masks]

        structures = {
            structure.segment_id: {"masks": encode_masks(structure), **corrections.to_record()}
            for structure, corrections in self._other_corrections.items()
        }
        return {
            "format_version": FORMAT_VERSION if structures else _CAVITY_ONLY_FORMAT_VERSION,
            "size": self.cavity.frame_shape,
            "acquisition": self.acquisition.to_record(),
            "provenance": self.provenance.to_record(),
            "overrides": self.overrides.to_record(),
            "masks": encode_masks(LV_CAVITY),
            "originals": encode_masks_by_frame(self._get_editable(LV_CAVITY).corrections.originals),
            "imported_automatic_ef_percent": self.imported_automatic_ef_percent,
            **({"structures": structures} if structures else {}),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Draft":
        if record["format_version"] > FORMAT_VERSION or not all(map(find_structure, record.get("structures", ()))):
            raise InputError("This result was saved by a newer LVEFEstimator. Update it to open the result.")
        record = upgrade_draft_record(record)
        overrides = Overrides.from_record(record["overrides"])

        def decode_masks(structure: Structure, texts: list[str], corrections: MaskCorrections) -> EditableMasks:
            masks = MaskSequence(tuple(record["size"]), tuple(map(PackedMask.from_text, texts)))
            return EditableMasks(structure, masks, corrections)

        corrections = copy_frame_sets(overrides, MaskCorrections(originals=decode_masks_by_frame(record["originals"])))
        editable_masks = {LV_CAVITY: decode_masks(LV_CAVITY, record["masks"], corrections)}
        for structure in filter(None, map(find_structure, record["structures"])):
            entry = record["structures"][structure.segment_id]
            editable_masks[structure] = decode_masks(structure, entry["masks"], MaskCorrections.from_record(entry))
        acquisition = Acquisition.from_record(record["acquisition"])
        provenance = Provenance.from_record(record["provenance"])
        return cls(editable_masks, acquisition, provenance, overrides, record["imported_automatic_ef_percent"])

    @property
    def _other_corrections(self) -> dict[Structure, MaskCorrections]:
        return {key: editable.corrections for key, editable in self.editable_masks.items() if key != LV_CAVITY}

    def _get_editable(self, structure: Structure) -> EditableMasks:
        if editable := self.editable_masks.get(structure):
            return editable
        raise InputError(f"This result has no masks of {structure.name!r}. Analyse the clip with that structure.")

    def _with_editable(self, editable: EditableMasks) -> "Draft":
        """Replace one structure's masks, and keep `overrides` consistent with the cavity's corrections."""
        is_cavity = editable.structure == LV_CAVITY
        overrides = copy_frame_sets(editable.corrections, self.overrides) if is_cavity else self.overrides
        return replace(self, editable_masks={**self.editable_masks, editable.structure: editable}, overrides=overrides)

    def _get_landmarks(self, structure: Structure) -> Mapping[int, Landmarks]:
        return self.overrides.landmarks if structure == LV_CAVITY else {}

    def _has_outline(self, frame: int, structure: Structure) -> bool:
        if structure == LV_CAVITY:
            return self.measurement.frames[frame] is not None
        return bool(self._get_editable(structure).masks.packed_masks[frame].bits)

    def _require_outline(self, frame: int, structure: Structure) -> EditableOutline:
        validate_frame_index(frame, len(self.cavity))
        if outline := self.outline(frame, structure):
            return outline
        raise InputError(f"Frame {frame} has no outline. Paint one first.")

    def _build_cache_keys(self) -> list[_GeometryCacheKey]:
        pixel_size, overrides = self.overrides.get_pixel_shape(self.acquisition), self.overrides
        masks = enumerate(self.cavity.packed_masks)
        return [(mask, pixel_size, overrides.landmarks.get(frame), overrides.rules) for frame, mask in masks]

    def _get_geometry(self, key: _GeometryCacheKey) -> FrameGeometry | None:
        if key not in self._geometry_cache:
            self._geometry_cache[key] = measure_frame(key[0].to_mask(self.cavity.frame_shape), *key[1:])
        return self._geometry_cache[key]

    def _remove_corrections(self) -> "Draft":
        editable_masks = {key: editable.without_corrections() for key, editable in self.editable_masks.items()}
        return replace(self, editable_masks=editable_masks, overrides=self.overrides.without_corrections())

    def _pin_beat_frames(self, before: "Draft", structure: Structure = LV_CAVITY) -> "Draft":
        if structure != LV_CAVITY:
            return self
        draft = replace(self, overrides=beats.pin_beat_frames(self.overrides, before.measurement.beats))
        return draft._preserve_last_counted_beat(before)

    def _preserve_last_counted_beat(self, before: "Draft") -> "Draft":
        is_ef_lost = before.measurement.used_beats and not self.measurement.used_beats
        return self._preserve_beat_inclusion(before) if is_ef_lost and self.overrides.user_edited_frames else self

    def _preserve_beat_inclusion(self, before: "Draft") -> "Draft":
        overrides = beats.preserve_beat_inclusion(self.overrides, before.measurement.beats, self.measurement.beats)
        return self if overrides == self.overrides else replace(self, overrides=overrides)

    def _plan_propagation(self, centre: int, editable: EditableMasks) -> PropagationPlan:
        corrections, structure = editable.corrections, editable.structure
        sources = [source for source in corrections.carried_from if self._has_outline(source, structure)]
        return plan_propagation(centre, self.measurement, corrections, self.get_user_edited_frames(structure), sources)

    def _propagate_around_frame(self, centre: int, editable: EditableMasks, pictures: FrameGetter | None) -> "Draft":
        return self._with_editable(editable.with_propagation(self._plan_propagation(centre, editable), pictures))
