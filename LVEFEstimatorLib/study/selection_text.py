"""The messages that explain why a study's loops were selected. Imports nothing heavy."""

from collections.abc import Sequence

from ..core.provenance import APICAL_VIEWS
from ..core.study_label import HEART_RATE_REVIEW_RATIO
from .loop_penalties import CandidateLoop
from .loop_selection import compute_loop_rate_ratio

GIVEN_PAIR_MESSAGE = "The two clips were given as a pair."
_MAX_LISTED_ALTERNATIVE_COUNT = 4
_MIN_REPORTED_PENALTY = 0.28


def explain_selection[Row](
    loop: CandidateLoop[Row], view_loops: Sequence[CandidateLoop[Row]], selected_loops: Sequence[CandidateLoop[Row]]
) -> str:
    """Say why `loop` was selected from `view_loops`, the ranked loops of its view."""
    subject = f"{APICAL_VIEWS[loop.view].capitalize()}: {loop.clip.name}"
    if loop.clip.label.chosen_as:
        return f"{subject}, by a reader's choice."
    beats = f"{loop.complete_beat_count or 'no'} whole {'beats' if loop.complete_beat_count > 1 else 'beat'}"
    beats += f" at {loop.heart_rate_bpm:.0f} bpm" if loop.heart_rate_bpm else ""
    if len(view_loops) == 1:
        return f"{subject} is the only such loop that gives an EF, with {beats}."
    if loop.clip.is_reviewed:
        return f"{subject} comes first among {len(view_loops)} loops, because a reader has reviewed it."
    partner = next((other for other in selected_loops if other is not loop), None)
    rejected_loops = [other for other in view_loops if other is not loop][:_MAX_LISTED_ALTERNATIVE_COUNT]
    rejections = "; ".join(f"{other.clip.name} {_explain_rejection(other, loop, partner)}" for other in rejected_loops)
    return f"{subject} is the best of {len(view_loops)} loops, with {beats}; {rejections}."


def _explain_rejection[Row](
    loop: CandidateLoop[Row], selected_loop: CandidateLoop[Row], partner: CandidateLoop[Row] | None
) -> str:
    if partner and loop.is_usable:
        is_rate_mismatch = compute_loop_rate_ratio(loop, partner) > HEART_RATE_REVIEW_RATIO
        if is_rate_mismatch or loop.total_penalty < selected_loop.total_penalty:
            return "has a heart rate less like the other view's"
    excess = {penalty: points - selected_loop.penalties.get(penalty, 0) for penalty, points in loop.penalties.items()}
    penalties = [penalty for penalty, points in excess.items() if points > _MIN_REPORTED_PENALTY]
    penalties.sort(key=lambda penalty: -excess[penalty])
    phrases = [code.value.format(value) for code, value in penalties[: 2 if loop.is_usable else 1]]
    return " and ".join(phrases) or "is nearly as good"
