"""What a worker is given, and what it returns. Workers stage files; only the run's main process commits them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..core.choices import ViewRole
from ..storage.schema import ResultRecord
from ..storage.stored_result import StoredResult
from ..utils.errors import InputError
from .request import AnalysisRequest


class ReusedView(NamedTuple):
    """A reviewed view of a stored revision, which is reopened instead of analysing its clip."""

    revision: StoredResult
    role: ViewRole
    """The role in `revision`, which may differ from the role in the request."""


@dataclass(frozen=True, eq=False)
class Task:
    request: AnalysisRequest
    reused_views: Mapping[ViewRole, ReusedView]
    staging_directory: Path
    previous_result_directory: Path | None = None
    """The result to which the task adds a revision. The same optional files are written again."""


@dataclass(frozen=True)
class TaskResult:
    record: ResultRecord
    staged_directory: Path | None = None
    """None if the input was rejected."""
    summary_lines: tuple[str, ...] = ()
    subrequests: tuple[AnalysisRequest, ...] = ()
    """In place of a result: the panes of a dual or quad screen, or a directory's stills of different views."""

    @classmethod
    def from_error(cls, request: AnalysisRequest, error: InputError) -> "TaskResult":
        return cls(ResultRecord.from_error(request.clip, error))
