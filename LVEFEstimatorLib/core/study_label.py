"""Which clips were recorded together. Imports nothing heavy."""

from dataclasses import dataclass, replace

from .choices import PairRole

# A pair whose heart rates differ by more than the first ratio needs review. Beyond the second, it is no pair.
HEART_RATE_REVIEW_RATIO, HEART_RATE_MISMATCH_RATIO = 1.25, 1.6
_KEY_SUFFIX = "+"


@dataclass(frozen=True)
class StudyLabel:
    """A clip's study, or its stage of a stress echo."""

    key: str
    """In the repository's rows, this is equal for the clips that may be paired, and for no others."""
    name: str
    """After the directory that holds the study's files, or from a list."""
    uid: str | None = None
    stage: str | None = None
    patient_id: str | None = None
    date: str | None = None
    """`patient_id` and `date` are set only with `--identify`."""
    chosen_as: PairRole | None = None
    """Set if a reader has chosen this clip for the study's result."""
    patient_group: str | None = None
    """An arbitrary token, shared by the clips whose headers were found to name one patient."""

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.name, self.stage)))

    @property
    def base_key(self) -> str:
        """The key without the suffixes that separate patients whose keys collide."""
        return self.key.rstrip(_KEY_SUFFIX)

    @property
    def has_identifiers(self) -> bool:
        return bool(self.patient_id or self.date)

    def with_next_key(self) -> "StudyLabel":
        return replace(self, key=self.key + _KEY_SUFFIX)


def merge_study_labels(old: StudyLabel | None, new: StudyLabel | None) -> StudyLabel | None:
    """A clip keeps its study if `new` is None, and a reader's choice if the study is the same."""
    if old and new and old.base_key == new.base_key:
        return replace(new, chosen_as=new.chosen_as or old.chosen_as)
    return new or old
