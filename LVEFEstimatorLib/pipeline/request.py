"""All that determines one input's result. It is sent to another process or machine, so it is plain data."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ..core.body import PatientBody
from ..core.choices import Orientation, PaneName, RuleSet, ViewRole, VolumeMethod, assign_roles, get_primary
from ..core.study_label import StudyLabel
from ..export.extras import Extras
from ..inference.model_card import BUNDLED_MODEL_DIRECTORY, read_model_files, resolve_card_path
from ..io.checksums import compute_clip_checksums
from ..io.file_types import get_clip_stem
from ..storage.schema import Checksums, ClipIdentity, ResultRecord, RunFingerprint
from ..utils.files import to_absolute_path
from ..utils.version import __version__

_MAX_PARENT_NAME_LENGTH = 40


@dataclass(frozen=True)
class RecordingInput:
    clip: Path
    masks: Path | None = None
    overrides: Path | None = None
    """A result.json to take the overrides from."""
    ed_es_frames: tuple[int, int] | None = None
    """If given, these frames are measured instead of the detected beats."""
    pixel_size_mm: tuple[float, float] | None = None
    frame_rate_hz: float | None = None
    pane: PaneName | None = None

    def compute_auxiliary_checksums(self) -> Checksums:
        """Return the checksums of the masks and of the overrides."""
        return sum(map(compute_clip_checksums, filter(None, (self.masks, self.overrides))), ())


@dataclass(frozen=True)
class ModelReference:
    name: str
    """The name of a bundled model, or an absolute path."""
    sha256: str

    @classmethod
    def from_name(cls, name: str, is_estimator: bool = False) -> "ModelReference":
        card, path = read_model_files(name, is_estimator)[0], resolve_card_path(name)
        return cls(path.stem if path.parent == BUNDLED_MODEL_DIRECTORY else str(to_absolute_path(path)), card.sha256)


@dataclass(frozen=True)
class AnalysisRequest:
    recordings: Mapping[ViewRole, RecordingInput]
    name: str = ""
    """The name of the result directory."""
    id: str | None = None
    patient_code: str | None = None
    body: PatientBody = field(default_factory=PatientBody)
    study: StudyLabel | None = None
    include_identifiers: bool = False
    """Whether the study is listed with its patient's ID and its date. If not, stored ones are removed."""
    precheck_view: bool = False
    """Whether a few frames may decide that the clip is no apical view, as most of a study's files are not."""
    model: ModelReference | None = None
    visual_model: ModelReference | None = None
    orientation: Orientation | None = None
    method: VolumeMethod | None = None
    rules: RuleSet | None = None
    measure_anyway: bool = False
    extras: Extras = field(default_factory=Extras)

    def __hash__(self) -> int:
        return hash((self.id, self.clip))

    @property
    def clip(self) -> Path:
        """The only clip, or the four-chamber clip."""
        return get_primary(self.recordings).clip

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.id or self.clip.name, get_primary(self.recordings).pane)))

    @property
    def is_fully_automatic(self) -> bool:
        """Whether this is a single clip, with no option that implies an apical view."""
        recording = get_primary(self.recordings)
        options = recording.masks, recording.ed_es_frames, recording.pane, self.measure_anyway, self.visual_model
        return len(self.recordings) == 1 and not any(options)

    def with_clip(self, path: Path, name: str) -> "AnalysisRequest":
        recordings = assign_roles(replace(get_primary(self.recordings), clip=path), self.recordings.get("a2c"))
        return replace(self, recordings=recordings, name=name)

    def with_pane(self, pane: PaneName) -> "AnalysisRequest":
        recording = replace(get_primary(self.recordings), pane=pane)
        return replace(self, recordings={"single": recording}, name=f"{self.name[:_MAX_PARENT_NAME_LENGTH]}_{pane}")

    def with_still(self, path: Path) -> "AnalysisRequest":
        """Request one file of a directory whose stills are not one clip."""
        return replace(self.with_clip(path, f"{self.name[:_MAX_PARENT_NAME_LENGTH]}_{get_clip_stem(path)}"), id=None)

    def build_input_record(self, checksums: Mapping[ViewRole, Checksums] | None = None) -> ResultRecord:
        """Return what the result will say of its inputs. The clips' `checksums` are computed unless they are given."""
        views, file_checksums = {}, list[str]()
        for role, recording in self.recordings.items():
            clip_checksums = checksums[role] if checksums else compute_clip_checksums(recording.clip)
            identity = ClipIdentity(source=str(recording.clip), source_sha256=clip_checksums, pane=recording.pane)
            views[role] = ResultRecord(identity=identity)
            file_checksums += clip_checksums + recording.compute_auxiliary_checksums()
        is_complete = all(view.content_key for view in views.values())
        run = RunFingerprint(tuple(file_checksums) if is_complete else None, self._compute_settings_checksum())
        record = get_primary(views).with_identity(id=self.id, patient_code=self.patient_code, study=self.study)
        return replace(record.with_bookkeeping(run=run), a4c=views.get("a4c"), a2c=views.get("a2c"))

    def _compute_settings_checksum(self) -> str:
        """Hash the options, the models and the release, but no path."""
        settings = asdict(self)
        for name in ("name", "id", "patient_code", "study", "include_identifiers", "precheck_view"):
            del settings[name]
        for part in filter(None, (*settings["recordings"].values(), settings["model"], settings["visual_model"])):
            part |= {key: bool(part[key]) for key in ("clip", "masks", "overrides", "name") if key in part}
        return hashlib.sha256(json.dumps([settings, __version__], sort_keys=True).encode()).hexdigest()
