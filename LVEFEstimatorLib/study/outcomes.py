"""Each study's result, as a function of its clips' results. Imports nothing heavy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from ..core.choices import PAIR_ROLES, PairRole
from ..core.clip import ClipSource
from ..core.finding_catalogue import FindingCode, Status
from ..core.findings import Finding, create_finding, get_worst_status
from ..core.provenance import APICAL_VIEWS
from ..core.study_label import HEART_RATE_REVIEW_RATIO, StudyLabel
from ..measurement.values import MeasuredValues
from .loop_penalties import CandidateLoop
from .loop_selection import RankedLoops, compute_loop_rate_ratio, rank_candidate_loops, select_best_loops
from .pairing import check_pair_headers, measure_view_pair
from .selection_text import GIVEN_PAIR_MESSAGE, explain_selection
from .study_clip import StudyClip

# Two loops of one view and one stage seldom differ by more than two readers of one loop do.
_MAX_EF_DIFFERENCE_POINTS = 15


@dataclass(frozen=True)
class SelectedView[Row]:
    """The loop that a study's result takes from one view."""

    view: PairRole
    row: Row
    alternative_rows: tuple[Row, ...] = ()
    """The view's other usable loops."""


@dataclass(frozen=True, kw_only=True)
class StudyOutcome[Row]:
    """A study's result. Its values are those of `biplane`, or else of the only row in `selected_rows`."""

    label: StudyLabel
    rows: tuple[Row, ...]
    selected_views: tuple[SelectedView[Row], ...] = ()
    """Two for a selected pair, the four-chamber view first; one for a lone loop; none for `given_pair` or no EF."""
    given_pair: Row | None = None
    """The result of two clips that the user gave as a pair, which takes precedence over loop selection."""
    biplane: MeasuredValues | None = None
    verdict: tuple[Finding, ...] = ()
    """Both are set only for a selected pair."""
    reasons: tuple[Finding, ...] = ()
    """Unlike a clip's reasons, these include one finding of severity `ok`: why only one view is used."""
    notes: tuple[Finding, ...] = ()
    selection_reasons: tuple[str, ...] = ()
    """For each selected view, the message that explains its selection."""

    @property
    def status(self) -> Status:
        return get_worst_status(self.reasons)

    @property
    def selected_rows(self) -> tuple[Row, ...]:
        return tuple(view.row for view in self.selected_views) if self.given_pair is None else (self.given_pair,)


def build_study_outcomes[Row](clips: Iterable[StudyClip[Row]]) -> list[StudyOutcome[Row]]:
    """Group the clips by `label.key`, and return the studies in the order of their first clips."""
    clips_by_key = defaultdict(list)
    for clip in clips:
        clips_by_key[clip.label.key].append(clip)
    return list(map(_build_study_outcome, clips_by_key.values()))


def _build_study_outcome[Row](clips: Sequence[StudyClip[Row]]) -> StudyOutcome[Row]:
    outcome = StudyOutcome(label=replace(clips[0].label, chosen_as=None), rows=tuple(clip.row for clip in clips))
    if pair := next((clip for clip in clips if clip.is_pair), None):
        outcome = replace(outcome, given_pair=pair.row, selection_reasons=(GIVEN_PAIR_MESSAGE,))
        return _add_findings(outcome, pair.findings)

    ranked_loops = rank_candidate_loops(clips)
    selected_loops = select_best_loops(ranked_loops)
    if len(selected_loops) == 2:
        outcome = _add_biplane_values(outcome, [loop.clip for loop in selected_loops])
    elif selected_loops:
        (loop,) = selected_loops
        outcome = _add_findings(outcome, [*loop.clip.findings, _explain_single_view(loop, ranked_loops)])
    else:
        outcome = _add_findings(outcome, [_explain_missing_loop(clips)])

    views, explanations = [], []
    for loop in selected_loops:
        alternatives = [other for other in ranked_loops[loop.view] if other.is_usable and other is not loop]
        views.append(SelectedView(loop.view, loop.clip.row, tuple(other.clip.row for other in alternatives)))
        explanations.append(explain_selection(loop, ranked_loops[loop.view], selected_loops))
        outcome = _add_findings(outcome, list(_check_ef_agreement(loop, alternatives)))
    if error_count := sum(clip.status == "error" for clip in clips):
        note = create_finding(FindingCode.UNREADABLE_FILES, error_count=error_count, file_count=len(clips))
        outcome = _add_findings(outcome, [note])
    return replace(outcome, selected_views=tuple(views), selection_reasons=tuple(explanations))


def _add_findings[Row](outcome: StudyOutcome[Row], findings: Sequence[Finding]) -> StudyOutcome[Row]:
    return replace(
        outcome,
        reasons=(*outcome.reasons, *(finding for finding in findings if finding.is_reason)),
        notes=(*outcome.notes, *(finding for finding in findings if not finding.is_reason)),
    )


def _add_biplane_values[Row](outcome: StudyOutcome[Row], clips: Sequence[StudyClip[Row]]) -> StudyOutcome[Row]:
    summaries = {clip: clip.summary for clip in clips if clip.summary}
    sources = (ClipSource(study_instance_uid=summaries[clip].study_uid, patient=clip.patient) for clip in clips)
    verdict = check_pair_headers(*sources)
    biplane = measure_view_pair(summaries[clips[0]], summaries[clips[1]], verdict)
    return _add_findings(replace(outcome, biplane=biplane, verdict=verdict), biplane.findings)


def _explain_single_view[Row](loop: CandidateLoop[Row], ranked_loops: RankedLoops[Row]) -> Finding:
    (other_view,) = (view for view in PAIR_ROLES if view != loop.view)
    names = {"view_name": APICAL_VIEWS[loop.view], "other_view_name": APICAL_VIEWS[other_view]}
    usable_loops = [other for other in ranked_loops[other_view] if other.is_usable]
    if not ranked_loops[other_view]:
        code = FindingCode.SINGLE_VIEW_NO_OTHER_LOOP
    elif not (usable_loops and loop.is_usable):
        code = FindingCode.SINGLE_VIEW_COLOUR_FLOW
        names["colour_view_name"] = APICAL_VIEWS[loop.view if usable_loops else other_view]
    elif loop.clip.summary and any(other.clip.summary for other in usable_loops):
        code = FindingCode.SINGLE_VIEW_HEART_RATE
    else:
        code = FindingCode.SINGLE_VIEW_MISSING_CLIP
    return create_finding(code, (), severity=None, **names)


def _explain_missing_loop[Row](clips: Sequence[StudyClip[Row]]) -> Finding:
    candidates = [clip for clip in clips if clip.view in PAIR_ROLES or len(clips) == 1]
    if candidates:
        cause = " ".join(reason.text for reason in candidates[0].reasons) or "Its view is not known."
        finding = create_finding(FindingCode.NO_LOOP_WITH_EF, clip_name=candidates[0].name, cause=cause)
    else:
        finding = create_finding(FindingCode.NO_APICAL_LOOP, file_count=len(clips))
    return replace(finding, severity="error") if all(clip.status == "error" for clip in clips) else finding


def _check_ef_agreement[Row](loop: CandidateLoop[Row], alternatives: Sequence[CandidateLoop[Row]]) -> Iterator[Finding]:
    ef_percent = loop.clip.ef_percent or 0
    other_efs = [
        other.clip.ef_percent or 0
        for other in alternatives
        if other.clip.status == "ok" and compute_loop_rate_ratio(loop, other) <= HEART_RATE_REVIEW_RATIO
    ]
    if other_efs and not loop.priority and abs(median(other_efs) - ef_percent) > _MAX_EF_DIFFERENCE_POINTS:
        code, view_name = FindingCode.LOOP_EFS_DIFFER, APICAL_VIEWS[loop.view]
        yield create_finding(code, view_name=view_name, ef_percent=ef_percent, other_ef_percent=median(other_efs))
