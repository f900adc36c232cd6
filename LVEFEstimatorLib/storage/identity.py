"""Which results belong to which input. Imports nothing heavy.

A clip is identified by its content. Its location, which is its ID or else its path, only says where it is listed.

1. Each input takes the history that has its content: the one at its location, or else at its path, or else with its
   file name, or else one whose file is gone. So a copy under another name is a clip of its own while the original
   exists.
2. Every other history goes to the input that now has its location. If their contents differ, that input displaces it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..io.checksums import compute_clip_checksums
from ..utils.csv_reader import normalize_numeric_id
from .schema import ResultRecord
from .stored_result import StoredResult

_ANYWHERE = object()


@dataclass(eq=False)
class ResultHistory:
    """All the results of one clip at one location."""

    results: list[StoredResult] = field(default_factory=list)

    @property
    def record(self) -> ResultRecord:
        return self.results[0].record

    @cached_property
    def is_source_gone(self) -> bool:
        identity = self.record.identity
        return not identity.source or compute_clip_checksums(Path(identity.source)) != identity.source_sha256

    def accepts_id(self, input_record: ResultRecord) -> bool:
        """Two IDs measure one file in two ways. If the settings are equal, the ID has only been renamed."""
        old_id, new_id, run = self.record.identity.id, input_record.identity.id, input_record.bookkeeping.run
        if not (old_id and new_id) or normalize_numeric_id(old_id) == normalize_numeric_id(new_id):
            return True
        runs = filter(None, (result.record.bookkeeping.run for result in self.results))
        return run is not None and any(other.settings_sha256 == run.settings_sha256 for other in runs)


def get_location_key(result: StoredResult) -> Hashable:
    identity = result.record.identity
    return _list_search_keys(result.record)[0] if identity.id or identity.source else result.directory


def get_clip_key(record: ResultRecord) -> Hashable:
    """Return the content key. Without checksums, the shape at least tells most clips apart."""
    return record.content_key or record.segmentation.shape


def group_result_histories(results: Iterable[StoredResult]) -> list[ResultHistory]:
    histories: dict[Hashable, ResultHistory] = defaultdict(ResultHistory)
    for result in results:
        histories[get_location_key(result), get_clip_key(result.record)].results.append(result)
    return list(histories.values())


def match_results_to_inputs(
    inputs: Sequence[ResultRecord], results: Iterable[StoredResult]
) -> list[list[StoredResult]]:
    """Return, for each input, the results of its clip and those that it displaces."""
    matches: list[list[StoredResult]] = [[] for _ in inputs]
    histories = dict.fromkeys(group_result_histories(results))
    # One pass for each search key, so that a closer match anywhere precedes a looser one.
    for key_index in range(len(_list_search_keys(ResultRecord()))):
        waiting: dict[Hashable, dict[int, None]] = defaultdict(dict)
        for index, record in enumerate(inputs):
            if record.content_key and not matches[index]:
                waiting[record.content_key, _list_search_keys(record)[key_index]][index] = None
        for history in list(histories):
            key = _list_search_keys(history.record)[key_index]
            if (indices := waiting[history.record.content_key, key]) and (key != _ANYWHERE or history.is_source_gone):
                for index in indices:
                    if history.accepts_id(inputs[index]):
                        matches[index] += history.results
                        del indices[index], histories[history]
                        break

    indices_by_key: dict[Hashable, int] = {}
    for index, record in enumerate(inputs):
        for key in (*_list_search_keys(record)[:2], record.content_key):
            indices_by_key.setdefault(key, index)
    for history in histories:
        keys = (history.record.content_key, *_list_search_keys(history.record)[:2])
        candidates = (indices_by_key[key] for key in keys if key and key in indices_by_key)
        if (owner := next((index for index in candidates if _is_listed_at(history, inputs[index])), None)) is not None:
            matches[owner] += history.results
    return matches


def _list_search_keys(record: ResultRecord) -> tuple[Hashable, ...]:
    """List where a clip is, from the most specific key to the least: location, path, file name, anywhere."""
    identity = record.identity
    path_key = "path", identity.source, identity.pane
    location_key = ("id", identity.id, identity.pane) if identity.id else path_key
    return location_key, path_key, identity.source_filename, _ANYWHERE


def _is_listed_at(history: ResultHistory, input_record: ResultRecord) -> bool:
    old, new = history.record.identity, input_record.identity
    is_same_path = bool(old.source) and (old.source, old.pane) == (new.source, new.pane)
    if input_record.content_key and history.record.content_key == input_record.content_key:
        # The input has a history already. This one is from before it had an ID, or before it was moved.
        return old.id == new.id is not None or (not old.id and (is_same_path or history.is_source_gone))
    return (old.id, old.pane) == (new.id, new.pane) if old.id and new.id else is_same_path
