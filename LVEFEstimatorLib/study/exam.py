"""One patient's views that are measured together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from ..core.choices import ViewRole
from ..core.findings import Finding
from ..core.provenance import Provenance, ViewName
from ..measurement.biplane import summarize_view
from ..measurement.result import Measurement
from .pairing import check_pair_headers, measure_view_pair


class MeasuredView(Protocol):
    """An Analysis or a Draft."""

    @property
    def measurement(self) -> Measurement: ...

    @property
    def provenance(self) -> Provenance: ...


@dataclass(frozen=True, eq=False)
class Exam[ViewType: MeasuredView]:
    """A single view, or a four-chamber and a two-chamber view."""

    views: Mapping[ViewRole, ViewType]
    verdict: tuple[Finding, ...] = ()
    """The findings on whether the views' headers belong together. They are decided once, at pairing."""

    @staticmethod
    def of[OtherType: MeasuredView](views: Mapping[ViewRole, OtherType]) -> "Exam[OtherType]":
        """Pair the views, and decide the verdict."""
        sources = [view.measurement.acquisition.source for view in views.values()]
        return Exam(views, check_pair_headers(*sources) if len(sources) > 1 else ())

    @property
    def is_biplane(self) -> bool:
        return "a2c" in self.views

    def get_view_name(self, role: ViewRole) -> ViewName | None:
        """Return the view that a pair's role names, or the model's classification of a single clip."""
        return self.views[role].provenance.view if role == "single" else role

    def map_views[OtherType: MeasuredView](self, transform: Callable[[ViewType], OtherType]) -> "Exam[OtherType]":
        return Exam({role: transform(view) for role, view in self.views.items()}, self.verdict)

    @cached_property
    def measurement(self) -> Measurement:
        if not self.is_biplane:
            return self.views["single"].measurement
        four_chamber, two_chamber = (
            summarize_view(view.measurement, view.provenance.two_chamber_log_odds)
            for view in (self.views["a4c"], self.views["a2c"])
        )
        return self.views["a4c"].measurement.with_values(measure_view_pair(four_chamber, two_chamber, self.verdict))


def measure_biplane(four_chamber: Measurement, two_chamber: Measurement) -> Measurement:
    """Measure two views that are known to be one patient's and are correctly named, as in a labelled data set."""
    return four_chamber.with_values(measure_view_pair(summarize_view(four_chamber), summarize_view(two_chamber), ()))


def measure_pair(four_chamber: MeasuredView, two_chamber: MeasuredView) -> Measurement:
    """Measure two views by the biplane method. The EF is withheld if the clips are from different patients."""
    return Exam.of({"a4c": four_chamber, "a2c": two_chamber}).measurement
