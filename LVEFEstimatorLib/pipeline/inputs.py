"""From files, directories, zip files and lists to one request for each clip."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.choices import get_primary
from ..io.clip_summary import read_clip_summary
from ..io.discovery import find_clips
from ..io.file_types import get_clip_stem, is_dicomdir
from ..storage.layout import is_result_directory
from ..utils.archives import is_archive
from ..utils.errors import InputError
from ..utils.files import to_absolute_path
from .grouping import assign_studies
from .input_list import read_clip_list
from .naming import derive_clip_names
from .request import AnalysisRequest

_LIST_SUFFIXES = (".csv", ".tsv", ".txt")
_MAX_LISTED_FILE_COUNT = 5


@dataclass(frozen=True)
class CohortInputs:
    paths: Sequence[Path]
    group_by_directory: bool = False
    """Whether the clips without UIDs in each directory are one study."""
    log_message: Callable[[str], object] = field(default=lambda message: None)

    def build_requests(self, defaults: AnalysisRequest, output_directory: Path) -> list[AnalysisRequest]:
        """Give each request the options of `defaults`, unless its row of a list has others."""
        given_paths = map(to_absolute_path, self.paths)
        paths = [path.parent if is_dicomdir(path) and path.is_file() else path for path in given_paths]
        skipped_files: list[Path] = []
        containers = (path for path in paths if path.is_dir() or is_archive(path))
        clips_by_root = {path: _find_clips(path, output_directory, skipped_files) for path in containers}
        roots = {clip: root for root, clips in reversed(clips_by_root.items()) for clip in clips}
        names, requests = derive_clip_names(roots), []
        for path in paths:
            if path.suffix.lower() in _LIST_SUFFIXES and path.is_file():
                listed_requests, messages = read_clip_list(path, defaults)
                requests += listed_requests
                for message in messages:
                    self.log_message(message)
            else:
                clips = clips_by_root.get(path, [path])
                requests += [defaults.with_clip(clip, names.get(clip, get_clip_stem(clip))) for clip in clips]
        requests = _deduplicate_requests(list(dict.fromkeys(requests)))
        summaries = {request: read_clip_summary(request.clip) for request in requests}
        # If there is nothing else to measure, each DICOM object that is no image gets its row and its reason.
        images = {request: summary for request, summary in summaries.items() if not summary or summary.is_image}
        images = images or summaries
        if skipped_files := [*skipped_files, *(request.clip for request in summaries if request not in images)]:
            listed_names = ", ".join(path.name for path in skipped_files[:_MAX_LISTED_FILE_COUNT])
            listed_names += ", ..." if len(skipped_files) > _MAX_LISTED_FILE_COUNT else ""
            self.log_message(f"Files that are no clips, and are passed over: {len(skipped_files)} ({listed_names})")
        return assign_studies(images, roots, self.group_by_directory)


def _find_clips(root: Path, output_directory: Path, skipped_files: list[Path]) -> list[Path]:
    """An empty directory is returned itself, so that it gets its row and its reason like any unreadable input."""

    def holds_results(directory: Path) -> bool:
        return directory.resolve() == output_directory.resolve() or is_result_directory(directory)

    return list(find_clips(root, holds_results, skipped_files.append)) or [root]


def _deduplicate_requests(requests: list[AnalysisRequest]) -> list[AnalysisRequest]:
    """A file that was reached twice counts once, under its ID if it has one. Measuring it in two ways takes two IDs."""
    id_counts = Counter(request.id for request in requests if request.id)
    if duplicate_id := next((clip_id for clip_id, count in id_counts.items() if count > 1), None):
        raise InputError(f'The ID "{duplicate_id}" is listed twice, for different clips or options. Give each its own.')

    def get_clip_key(request: AnalysisRequest) -> Hashable:
        return request.clip, get_primary(request.recordings).pane

    first_requests: dict[Hashable, AnalysisRequest] = {}
    for request in (request for request in requests if not request.id):
        if replace(first_requests.setdefault(get_clip_key(request), request), name=request.name) != request:
            raise InputError(f"{request.clip} is given twice, with different options. Give each row an ID.")
    first_requests |= {get_clip_key(request): request for request in requests if request.id}
    return [request for request in requests if request.id or first_requests[get_clip_key(request)] is request]
