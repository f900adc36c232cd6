"""The visual estimate as it is stored and shown. Imports nothing heavy."""

from dataclasses import dataclass

_LABEL = "Visual estimate, a second opinion that is not measured"


@dataclass(frozen=True)
class VisualEstimate:
    ef_percent: float | None
    reason: str | None
    """Why `ef_percent` is None."""
    model_name: str
    model_sha256: str
    label: str = _LABEL

    @property
    def summary_line(self) -> str:
        value_text = f"none. {self.reason}" if self.ef_percent is None else f"EF about {self.ef_percent:.0f}%."
        return f"{_LABEL}: {value_text}"
