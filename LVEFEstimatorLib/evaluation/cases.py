"""Run a model on traced clips, through the same pipeline as users' clips and at the data's own resolution."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.choices import RuleSet
from ..core.finding_catalogue import Status
from ..core.regions import compute_dice
from ..datasets.traced_clips import CAVITY_LABEL, TracedClip
from ..inference.estimator import Estimator
from ..inference.model import Model
from ..measurement.overrides import Overrides
from ..measurement.result import Measurement
from ..measurement.ventricle import measure
from ..pipeline.analyze import analyze
from ..study.exam import measure_biplane
from .metrics import compute_hausdorff_distance

COMPARED_QUANTITIES = ("ef_percent", "edv_ml", "esv_ml", "endocardial_strain_percent")
type QuantityValues = Mapping[str, float | None]
"""Values by their names in a Measurement."""


@dataclass(frozen=True, eq=False)
class ReferenceComparison:
    name: str
    patient: str
    view: str
    status: Status
    predicted: QuantityValues
    reference: QuantityValues

    def compute_error(self, quantity: str = "ef_percent") -> float:
        """Return NaN if the prediction or the reference lacks `quantity`."""
        predicted, reference = self.predicted.get(quantity), self.reference.get(quantity)
        return math.nan if predicted is None or reference is None else predicted - reference

    def without_view(self) -> "ReferenceComparison":
        return replace(self, name=f"{self.name} {self.view}".strip(), view="")


@dataclass(frozen=True, eq=False)
class EvaluationCase:
    """The measurements of a clip's predicted masks and of its tracings. The sequences have one value per tracing."""

    patient: str
    view: str
    predicted: Measurement
    reference: Measurement
    dice_scores: Sequence[float] = ()
    hausdorff_distances: Sequence[float] = ()
    ed_es_indices: tuple[int, int] = (0, 1)
    listed_values: QuantityValues = field(default_factory=dict)
    name: str = ""

    @property
    def comparison(self) -> ReferenceComparison:
        values = _get_values(self.predicted), {**_get_values(self.reference), **self.listed_values}
        return ReferenceComparison(self.name or self.patient, self.patient, self.view, self.predicted.status, *values)

    @property
    def ef_error(self) -> float:
        return self.comparison.compute_error()

    @property
    def mean_dice(self) -> float:
        return float(np.mean(self.dice_scores))


def evaluate_clips(model: Model, clips: Iterable[TracedClip], rules: RuleSet = "ours") -> list[EvaluationCase]:
    """A clip of two frames is end-diastole and end-systole. In any longer clip, the beats are detected."""
    cases = []
    for traced in clips:
        is_still_pair = len(traced.clip.frames) == 2 and traced.traced_frame_indices == (0, 1)
        overrides = Overrides.for_frames(0, 1) if is_still_pair else Overrides()
        analysis = analyze(traced.clip, model, replace(overrides, rules=rules))
        masks = [analysis.cavity[frame] for frame in traced.traced_frame_indices]
        pairs = list(zip(masks, traced.labels == CAVITY_LABEL, strict=True))
        dice_scores = [compute_dice(*pair) for pair in pairs]
        distances = [compute_hausdorff_distance(*pair, traced.clip.acquisition.pixel_shape) for pair in pairs]
        results = analysis.measurement, _measure_tracings(traced), dice_scores, distances, traced.ed_es_pairs[0]
        cases.append(EvaluationCase(traced.patient, traced.view, *results, traced.listed_values, traced.name))
    return cases


def evaluate_estimator(estimator: Estimator, clips: Iterable[TracedClip]) -> list[ReferenceComparison]:
    rows = []
    for traced in clips:
        ef_percent = estimator.estimate(traced.clip).ef_percent
        status: Status = "withheld" if ef_percent is None else "ok"
        values = {"ef_percent": ef_percent}, {**_get_values(_measure_tracings(traced)), **traced.listed_values}
        rows.append(ReferenceComparison(traced.name or traced.patient, traced.patient, traced.view, status, *values))
    return rows


def build_biplane_cases(cases: Sequence[EvaluationCase]) -> list[EvaluationCase]:
    a2c_cases, pairs = {case.patient: case for case in cases if case.view == "2CH"}, []
    for a4c in cases:
        if a4c.view == "4CH" and (a2c := a2c_cases.get(a4c.patient)):
            measurements = measure_biplane(a4c.predicted, a2c.predicted), measure_biplane(a4c.reference, a2c.reference)
            pairs.append(EvaluationCase(a4c.patient, "Biplane", *measurements))
    return pairs


def _measure_tracings(traced: TracedClip) -> Measurement:
    untimed = replace(traced.clip.acquisition, frame_times_s=None)
    return measure(traced.labels == CAVITY_LABEL, untimed, Overrides.for_frames(*traced.ed_es_pairs[0]))


def _get_values(measurement: Measurement) -> QuantityValues:
    return {quantity: getattr(measurement, quantity) for quantity in COMPARED_QUANTITIES}
