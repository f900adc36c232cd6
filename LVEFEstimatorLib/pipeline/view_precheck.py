"""Reject a non-apical view from a few frames, which avoids decoding and segmenting the others."""

from pathlib import Path

from ..core.finding_catalogue import FindingCode
from ..core.findings import create_finding
from ..inference.localization import predict_apical_log_odds
from ..inference.model import Model
from ..inference.view_classification import is_confidently_non_apical
from ..io.frame_sampling import sample_frames
from ..io.reader import ensure_on_disk
from ..preprocessing.panes import find_panes
from ..utils.errors import NonApicalViewError

_SAMPLE_FRAME_COUNT = 4


def reject_non_apical_view(path: Path, model: Model) -> None:
    """Raise NonApicalViewError if that is certain. Any other file passes, and is classified on all its frames."""
    with ensure_on_disk(path) as disk_path:
        clip, _ = sample_frames(disk_path, _SAMPLE_FRAME_COUNT)
    if not find_panes(clip):
        log_odds = predict_apical_log_odds(clip.frames, clip.acquisition.pixel_shape, model.localizer)
        if log_odds is not None and is_confidently_non_apical(log_odds):
            raise NonApicalViewError(create_finding(FindingCode.NOT_APICAL).message)
