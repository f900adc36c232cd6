"""Ranking a study's loops and selecting the best pair. docs/studies.md states the rules. Imports nothing heavy."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from ..core.choices import PAIR_ROLES, PairRole
from ..core.study_label import HEART_RATE_MISMATCH_RATIO, HEART_RATE_REVIEW_RATIO
from . import loop_penalties as penalties
from .loop_penalties import CandidateLoop
from .pairing import compute_heart_rate_ratio
from .study_clip import StudyClip

_RATE_MISMATCH_PENALTY = 4.0
# Per view. No real study has so many, and the number of pairs is quadratic.
_MAX_CANDIDATE_COUNT = 50

type RankedLoops[Row] = Mapping[PairRole, Sequence[CandidateLoop[Row]]]


def rank_candidate_loops[Row](clips: Sequence[StudyClip[Row]]) -> RankedLoops[Row]:
    """Return each view's loops, the best first. Copies of one file are one loop."""
    # No other loop replaces a reader's selection that has no EF yet.
    reader_selections = {clip.label.chosen_as: clip for clip in clips if clip.label.chosen_as and clip.has_masks}
    blocked_views = {view for view, clip in reader_selections.items() if clip.ef_percent is None}
    loops = [CandidateLoop(clip, view) for clip in clips if (view := _get_view(clip)) and view not in blocked_views]
    loops.sort(key=lambda loop: -loop.priority)
    loops = list({loop.clip.content_key or loop: loop for loop in reversed(loops)}.values())[::-1]
    for loop in loops:
        penalties.add_intrinsic_penalties(loop)
    penalties.add_orientation_penalties([loop for loop in loops if loop.view == "a4c" and loop.is_usable])
    min_rate_bpm = min((rate for loop in loops if loop.is_usable and (rate := loop.heart_rate_bpm)), default=math.inf)
    ranked_loops = {view: [loop for loop in loops if loop.view == view] for view in PAIR_ROLES}
    for loops in filter(None, ranked_loops.values()):
        penalties.add_relative_penalties(loops, min_rate_bpm)
        loops.sort(key=lambda loop: (-loop.priority, not loop.is_usable, loop.total_penalty, loop.clip.source or ""))
    return ranked_loops


def select_best_loops[Row](ranked_loops: RankedLoops[Row]) -> tuple[CandidateLoop[Row], ...]:
    """Return the best pair, or else the best loop, which shows colour flow only if all do."""
    usable = [[loop for loop in ranked_loops[view] if loop.is_usable][:_MAX_CANDIDATE_COUNT] for view in PAIR_ROLES]
    best_pair = min(filter(_can_pair, product(*usable)), key=_compute_pair_cost, default=())
    best_loops = [loops[0] for loops in ranked_loops.values() if loops]
    best_loops.sort(key=lambda loop: (-loop.priority, not loop.is_usable, loop.view != "a4c"))
    if best_pair and max(loop.priority for loop in best_pair) >= best_loops[0].priority:
        return best_pair
    return tuple(best_loops[:1])


def compute_loop_rate_ratio[Row](first: CandidateLoop[Row], second: CandidateLoop[Row]) -> float:
    return compute_heart_rate_ratio(first.heart_rate_bpm, second.heart_rate_bpm)


def _can_pair[Row](pair: Sequence[CandidateLoop[Row]]) -> bool:
    return all(loop.clip.summary for loop in pair) and compute_loop_rate_ratio(*pair) <= HEART_RATE_MISMATCH_RATIO


def _compute_pair_cost[Row](pair: Sequence[CandidateLoop[Row]]) -> tuple[int, float]:
    ratio = compute_loop_rate_ratio(*pair)
    rate_penalty = penalties.compute_ratio_penalty(ratio) + _RATE_MISMATCH_PENALTY * (ratio > HEART_RATE_REVIEW_RATIO)
    return -sum(loop.priority for loop in pair), rate_penalty + sum(loop.total_penalty for loop in pair)


def _get_view[Row](clip: StudyClip[Row]) -> PairRole | None:
    if clip.ef_percent is None:
        return None
    return clip.label.chosen_as or next((view for view in PAIR_ROLES if view == clip.view), None)
