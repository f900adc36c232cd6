"""Giving complete checksums to the results of earlier releases, once their masks prove which clip they are of."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.choices import ViewRole
from ...export.file_names import MASKS, MODEL_MASKS
from ...io.checksums import compute_clip_checksums
from ...utils.atomic_write import write_atomically
from ...utils.errors import InputError
from ..record_codec import write_record
from ..revisions import rewrite_record
from ..schema import ResultRecord
from ..stored_result import ResultState, StoredResult
from .checksums import list_known_checksums, matches_legacy_checksums

# Two of our models agree better than this on one clip, and two hearts worse.
_MIN_MEAN_DICE = 0.93


class _MaskAgreement(NamedTuple):
    mean_dice: float = 0
    are_equal: bool = False


class LegacyResultIndex:
    """The results that no input has matched, by the little that their checksums or file names tell."""

    def __init__(self, results: Iterable[StoredResult]) -> None:
        self._directories: dict[str, list[Path]] = defaultdict(list)
        for result in results:
            identity = result.record.identity
            if len(identity.source_sha256) == 1:
                self._directories[identity.source_sha256[0]].append(result.directory)
            elif not identity.source_sha256 and ResultState.REVIEWED in result.state:
                self._directories[identity.source_filename].append(result.directory)

    def find_matches(
        self, results: Iterable[StoredResult], fresh: StoredResult
    ) -> list[tuple[Path, dict[ViewRole, ResultRecord]]]:
        """Return those of `results` and of the index that prove to be of the clip of `fresh`, with the proven views."""
        identity, candidates = fresh.record.identity, {result.directory: result for result in results}
        # A clip of one file has always had a complete checksum, if it had any.
        header_checksums = identity.source_sha256[:1] if len(identity.source_sha256) > 1 else ()
        keys = identity.source_filename, *header_checksums
        for directory in (path for key in keys for path in self._directories[key]):
            if directory not in candidates and (result := StoredResult.from_directory(directory)):
                candidates[directory] = result
        matches = []
        for directory, result in candidates.items():
            roles = zip(result.record.views, fresh.record.views, strict=False)
            views = {old: fresh.record.views[new] for old, new in roles if _is_same_clip(result, old, fresh, new)}
            if views and result.record.with_sources(views).content_key == fresh.record.content_key:
                matches.append((directory, views))
        return matches


def complete_checksums(result: StoredResult, views: dict[ViewRole, ResultRecord]) -> None:
    """Write the paths and checksums of `views` into the result and into its revisions of the same clips."""
    for revision in result.revisions:
        roles = revision.record.match_views(result.record)
        record = revision.record.with_sources({role: views[match] for role, match in roles.items() if match in views})
        if revision.revision_path and record != revision.record:
            with write_atomically(revision.revision_path) as temporary_path:
                write_record(record, temporary_path)
    rewrite_record(result, result.record.with_sources(views))


def matches_legacy_masks(result: StoredResult, masks_path: Path, overrides_path: Path | None) -> bool:
    """Tell whether `result` was made from these files, although its run may lack the checksum of the masks' data."""
    run, paths = result.record.bookkeeping.run, filter(None, (masks_path, overrides_path))
    header_checksums = {checksum for path in paths for checksum in compute_clip_checksums(path)[:1]}
    if not (run and header_checksums.issubset(run.inputs_sha256 or ())):
        return False
    return any(_compare_masks(result, role, masks_path).are_equal for role in result.record.views)


def _is_same_clip(stored: StoredResult, role: ViewRole, fresh: StoredResult, fresh_role: ViewRole) -> bool:
    old, new = stored.record.views[role], fresh.record.views[fresh_role]
    checksums, known_checksums = new.identity.source_sha256, list_known_checksums(stored.record, role)
    is_comparable = checksums and old.has_masks and old.segmentation.shape == new.segmentation.shape
    if not is_comparable or old.identity.pane != new.identity.pane or old.identity.source_sha256 == checksums:
        return False
    if not (old.identity.source_sha256 or ResultState.REVIEWED in stored.state):
        return False
    if known_checksums:
        if not matches_legacy_checksums(Path(new.identity.source or ""), checksums, stored.record, role):
            return False
        if set(checksums) <= set(known_checksums):
            return True
    return _compare_masks(stored, role, fresh.get_file_path(MASKS, fresh_role)).mean_dice >= _MIN_MEAN_DICE


def _compare_masks(stored: StoredResult, role: ViewRole, fresh_path: Path) -> _MaskAgreement:
    """Compare the masks before any correction, or else the uncorrected frames, with those at `fresh_path`."""
    from ...core.clip import ClipSource  # These load OpenCV, which the main process of a run otherwise never needs.
    from ...core.regions import compute_dice
    from ...io.masks import read_masks
    from ...measurement.overrides import Overrides

    segmentation, stored_path = stored.record.views[role].segmentation, stored.get_file_path(MODEL_MASKS, role)
    frames = set(range(segmentation.shape[0]))
    with suppress(InputError):
        if not stored_path.exists():
            stored_path = stored.get_file_path(MASKS, role)
            frames = frames - Overrides.from_record(segmentation.overrides or {}).changed_frames or frames
        old, new = (read_masks(path, segmentation.shape, ClipSource()).cavity for path in (stored_path, fresh_path))
        mean_dice = sum(compute_dice(old[frame], new[frame]) for frame in frames) / len(frames)
        return _MaskAgreement(mean_dice, all(old.packed_masks[frame] == new.packed_masks[frame] for frame in frames))
    return _MaskAgreement()
