"""The agreement between two revisions of each clip."""

from collections.abc import Sequence

import numpy as np

from .metrics import MetricScore, compute_mean_score
from .reader_pairs import RevisionPair
from .reliability import compute_reliability, make_score

# Each quantity's name, its unit, and the unit of a difference.
QUANTITY_LABELS = {"ef_percent": ("EF", "%", "points"), "edv_ml": ("EDV", "ml", "ml"), "esv_ml": ("ESV", "ml", "ml")}
# In the order of ReaderReliability's fields.
_METRIC_TEMPLATES = (
    *("{} ICC(2,1)", "{} coefficient of variation, %", "{} bias, {}"),
    *("{} lower limit of agreement, {}", "{} upper limit of agreement, {}"),
)


class ReaderScores:
    """`ratings` and `reliability` have the quantities that both readers measured on at least one clip."""

    def __init__(self, reader_names: tuple[str, str], pairs: Sequence[RevisionPair]) -> None:
        self.reader_names, self.pairs, self.ratings, self.reliability = reader_names, pairs, {}, {}
        for quantity in QUANTITY_LABELS:
            if measured := [pair for pair in pairs if None not in pair.get_values(quantity)]:
                ratings = self.ratings[quantity] = np.array([pair.get_values(quantity) for pair in measured], float)
                self.reliability[quantity] = compute_reliability(ratings, [pair.patient for pair in measured])

    def compute_scores(self) -> dict[str, MetricScore]:
        scores: dict[str, MetricScore] = {}
        for quantity, reliability in self.reliability.items():
            name, _, unit = QUANTITY_LABELS[quantity]
            scores.update(
                zip((template.format(name, unit) for template in _METRIC_TEMPLATES), reliability, strict=True)
            )
        for index, phase in enumerate(("ED", "ES")):
            if rows := [(dice, pair.patient) for pair in self.pairs if (dice := pair.ed_es_dice[index]) is not None]:
                values, patients = zip(*rows, strict=True)
                scores[f"Dice, {phase}"] = make_score(compute_mean_score(values, patients), patients)
        return scores

    def list_remarks(self) -> list[str]:
        remarks = [
            f"Differences are {self.reader_names[0]} minus {self.reader_names[1]}.",
            "ICC(2,1) is the two-way random-effects form, for absolute agreement between single readings.",
        ]
        if identical_count := sum(pair.has_identical_masks for pair in self.pairs):
            remarks.append(
                f"In {identical_count} of the {len(self.pairs)} clips both readings have the very same outlines, as "
                "when the model's are accepted. Those raise the agreement."
            )
        return remarks
