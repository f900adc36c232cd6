"""What a request's stored results leave to do. These are the rules of "Running again" in docs/cohorts.md."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..core.body import PatientBody
from ..core.choices import ViewRole, get_primary
from ..storage.current_results import RecencyKey, select_preferred_result
from ..storage.identity import get_clip_key
from ..storage.migrations.clip_identification import matches_legacy_masks
from ..storage.schema import ContentKey, ResultRecord
from ..storage.stored_result import ResultState, StoredResult
from .request import AnalysisRequest
from .tasks import ReusedView


@dataclass(frozen=True)
class ResumeState:
    request: AnalysisRequest
    input_record: ResultRecord
    """What the request's files hold now."""
    results: Sequence[StoredResult]
    """The results of the request's clip and those that it displaces, the most recent first."""
    corrected_views: Mapping[ContentKey, ReusedView]
    """All corrected views in the results directory."""
    recency_key: RecencyKey

    @cached_property
    def matching_results(self) -> list[StoredResult]:
        """The results of the request's clip. One that cannot be read now is taken for the clip measured last."""
        excluded_states = ResultState.FAILED | ResultState.DISPLACED
        measured_keys = (get_clip_key(result.record) for result in self.results if not result.state & excluded_states)
        clip_key: Hashable = self.input_record.content_key or next(measured_keys, None)
        return [result for result in self.results if get_clip_key(result.record) == clip_key]

    @property
    def displaced_results(self) -> list[StoredResult]:
        content_key = self.input_record.content_key
        return [result for result in self.results if content_key and result.record.content_key != content_key]

    @cached_property
    def reviewed_result(self) -> StoredResult | None:
        """The result that any new revision is added to, so that the reader's work stays in the row."""
        results = [result for result in self.matching_results if ResultState.REVIEWED in result.state]
        return select_preferred_result(results, self.recency_key) if results else None

    @cached_property
    def reusable_result(self) -> StoredResult | None:
        """The result that needs no further work, if there is one."""
        if (result := self.reviewed_result) is None:
            return next(filter(self._is_finished, self.matching_results), None)
        if not self.can_reuse_revision:
            return result if self._is_finished(result) else None
        views = result.latest_revision.record.views
        body = get_primary(views).measurement.body or PatientBody()
        # Another request may have paired the clip since, and that pair is not split for a height or a weight.
        return result if self.request.body.with_defaults(body) == body or len(views) > len(self.reused_views) else None

    @cached_property
    def can_reuse_revision(self) -> bool:
        """Whether the reviewed result's latest revision has every requested view."""
        latest = self.reviewed_result and self.reviewed_result.latest_revision
        latest_roles = {view.role for view in self.reused_views.values() if view.revision == latest}
        return len(latest_roles) == len(self.request.recordings)

    @cached_property
    def reused_views(self) -> dict[ViewRole, ReusedView]:
        return {role: view for role in self.request.recordings if (view := self._find_reusable_view(role))}

    def find_target_result(self, record: ResultRecord, overwrite: bool) -> StoredResult | None:
        """Return the result whose directory takes `record`, or None for a new directory."""
        failed_result = next((result for result in self.results if ResultState.FAILED in result.state), None)
        # An input that cannot be read now must not cost the results that it gave before.
        if not record.has_masks:
            return failed_result
        run_results = (result for result in self.results if ResultState.EXPORTED not in result.state)
        replaceable_results = (
            result
            for result in (*self.matching_results, *run_results)
            if not result.state & (ResultState.FAILED | ResultState.REVIEWED)
            and (overwrite or ResultState.MASKS_MISSING in result.state)
        )
        return self.reviewed_result or next(replaceable_results, failed_result)

    def _is_finished(self, result: StoredResult) -> bool:
        stored_run, run = result.record.bookkeeping.run, self.input_record.bookkeeping.run
        is_complete = result.record.measurement.status != "error" and ResultState.MASKS_MISSING not in result.state
        if not (stored_run and run and is_complete):
            return False
        has_same_inputs = run.inputs_sha256 in (None, stored_run.inputs_sha256)
        return has_same_inputs and run.settings_sha256 == stored_run.settings_sha256

    def _find_reusable_view(self, role: ViewRole) -> ReusedView | None:
        result, recording = self.reviewed_result, self.request.recordings[role]
        content_key = self.input_record.views[role].content_key
        if recording.masks:
            # Given masks are a new revision, unless a reader has reviewed those very masks.
            run = result and result.record.bookkeeping.reviewed and result.record.bookkeeping.run
            if not (result and run):
                return None
            has_same_files = set(recording.compute_auxiliary_checksums()) <= set(run.inputs_sha256 or ())
            if not (has_same_files or matches_legacy_masks(result, recording.masks, recording.overrides)):
                return None
        for revision in reversed(result.revisions or [result]) if result else ():
            # A clip that cannot be read now is taken for the one that had its position.
            positions = dict(zip(self.request.recordings, revision.record.views, strict=False))
            roles = self.input_record.match_views(revision.record) if content_key else positions
            if role in roles and ResultState.MASKS_MISSING not in revision.state:
                return ReusedView(revision, roles[role])
        # A clip's correction follows it into a pair, and out of one.
        view = self.corrected_views.get(content_key)
        return view if view and "a2c" in (role, view.role) else None
