"""The link from a clip in the scene to its stored result, with which a review resumes when the scene is reopened."""

from dataclasses import asdict, dataclass
from typing import Any

from LVEFEstimatorLib.core.choices import ViewRole
from LVEFEstimatorLib.storage.migrations.documents.scene import upgrade_review_link

from ..nodes.cine import Cine, list_cines

_REVIEW_PARAMETER = "Review"


@dataclass(frozen=True)
class ReviewLink:
    """The field names are the keys in saved scenes."""

    folder: str
    """The result's directory."""
    paths: list[str]
    """The source files of its clips."""
    saved: dict[ViewRole, tuple[str, dict[str, Any]]]
    """The checksum of the masks and the overrides of each view, as last saved."""

    def store_in_scene(self, cine: Cine) -> None:
        cine.write_parameter(_REVIEW_PARAMETER, asdict(self))


def find_case_links(cine: Cine) -> dict[Cine, ReviewLink]:
    """Return the links of the case in which `cine` was reviewed: one, or one for each of a study's two clips."""
    documents = {other: other.read_parameter(_REVIEW_PARAMETER) for other in list_cines(cine.scene)}
    exams = (other.cines_by_role.values() for other, document in documents.items() if document)
    members = max((exam for exam in exams if cine in exam), key=len, default=())
    return {member: ReviewLink(**upgrade_review_link(documents[member])) for member in members if documents.get(member)}
