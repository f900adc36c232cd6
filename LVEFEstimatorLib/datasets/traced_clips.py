"""The interface that every data set gives to training and to evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from ..core.clip import Clip
from ..core.structures import LEFT_ATRIUM, LV_CAVITY
from ..utils.arrays import GreyArray

# The structures' labels are CAMUS's. The other data sets have only the cavity.
CAVITY_LABEL, ATRIUM_LABEL = LV_CAVITY.label, LEFT_ATRIUM.label
TRACED_VIEW_NAMES = {"a4c": "4CH", "a2c": "2CH", "a3c": "3CH", "other": "other"}


@dataclass(frozen=True, eq=False)
class TracedClip:
    """One upright view of one patient, with tracings on some of its frames."""

    patient: str
    view: str
    """A value of `TRACED_VIEW_NAMES`, or empty if the data set does not name the view."""
    clip: Clip
    labels: GreyArray
    traced_frame_indices: tuple[int, ...] = (0, 1)
    """The frame that each of `labels` belongs to."""
    ed_es_pairs: tuple[tuple[int, int], ...] = ((0, 1),)
    """End-diastole and end-systole, as indices into `labels`."""
    listed_values: Mapping[str, float | None] = field(default_factory=dict)
    """The data set's values, by their names in a Measurement. They override those measured on the tracings."""
    name: str = ""
    """Set if `patient` and `view` do not identify the clip."""


class DataSet(ABC):
    title: str
    licence: str
    citation: str

    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: dict[str, None] = {}
        """A message for each row or clip that has been excluded so far, in order."""

    @abstractmethod
    def list_clip_names(self, split: str) -> list[str]:
        """Raise InputError if the data set has no such `split`."""

    @abstractmethod
    def read_traced_clip(self, name: str) -> TracedClip | None:
        """Return None, and record the exclusion, if the clip cannot be used."""

    def iterate_clips(self, split: str) -> Iterator[TracedClip]:
        names = tqdm(self.list_clip_names(split), split, unit="clip", leave=False, disable=None)
        return filter(None, map(self.read_traced_clip, names))

    def read_sequences(self, split: str) -> list[TracedClip]:
        """Return the additional clips that are traced on every frame."""
        return []

    def record_exclusion(self, subject: str, reason: object) -> None:
        self.notes[f"Left out {subject}: {str(reason).rstrip('.')}."] = None
