"""Coded findings about a result, and the status that follows from them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from .finding_catalogue import OVERRULED_TEMPLATE, VIEW_TEMPLATE, FindingCode, Status

_SEVERITY_ORDER: tuple[Status, ...] = ("error", "withheld", "review", "ok")
_MAX_LISTED_RANGE_COUNT = 6
_SINGLE_VIEW_CODES = frozenset(code for code in FindingCode if code.name.startswith("SINGLE_VIEW_"))

type ParameterValue = str | float


@dataclass(frozen=True)
class Finding:
    """One observation about a result. With severity `ok` it is a note. Compare `code`, never `message`."""

    code: FindingCode
    severity: Status
    message: str
    """Rendered once, so that a stored result keeps the wording of its release."""
    parameters: Mapping[str, ParameterValue] = field(default_factory=dict, hash=False)
    frames: tuple[int, ...] = ()
    """The frames to inspect; empty if the finding concerns the whole clip."""

    @property
    def text(self) -> str:
        """The message, followed by the frames to inspect."""
        return f"{self.message} See {format_frame_ranges(self.frames)}." if self.frames else self.message

    @property
    def is_reason(self) -> bool:
        """Whether it is listed as a reason and not as a note. A study's use of one view is, although it is `ok`."""
        return self.severity != "ok" or self.code in _SINGLE_VIEW_CODES

    def with_frame_offset(self, offset: int) -> "Finding":
        return replace(self, frames=tuple(frame + offset for frame in self.frames))

    def to_overruled(self) -> "Finding":
        """Turn a finding that withholds the EF into one that asks for review."""
        return replace(self, severity="review", message=OVERRULED_TEMPLATE.format(message=self.message), frames=())

    def for_view(self, view: str) -> "Finding":
        """Attribute the finding to one view of a pair. A pair has no frame indices, so they move into the message."""
        message = VIEW_TEMPLATE.format(view=view, message=self.text)
        return replace(self, message=message, parameters={**self.parameters, "view": view}, frames=())

    def to_record(self) -> dict[str, Any]:
        # Not `Storable`: the panel reads a scene's verdict before msgspec is installed.
        return {
            "code": self.code.value,
            "status": self.severity,
            "sentence": self.message,
            "parameters": dict(self.parameters),
            "frames": list(self.frames),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Finding":
        code = FindingCode(record["code"])
        return cls(code, record["status"], record["sentence"], record["parameters"], tuple(record["frames"]))


def create_finding(
    code: FindingCode, frames: Iterable[int] = (), *, severity: Status | None = None, **parameters: ParameterValue
) -> Finding:
    """Render the catalogue's message with `parameters`. `severity` replaces the catalogue's default."""
    return Finding(code, severity or code.severity, code.template.format(**parameters), parameters, tuple(frames))


def has_finding(findings: Iterable[Finding], code: FindingCode) -> bool:
    return any(finding.code is code for finding in findings)


def get_worst_status(findings: Iterable[Finding]) -> Status:
    return min((finding.severity for finding in findings), key=_SEVERITY_ORDER.index, default="ok")


def sort_by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: _SEVERITY_ORDER.index(finding.severity)))


def format_frame_ranges(frames: Iterable[int]) -> str:
    """Format frame indices as "frame 3" or "frames 3-5, 9"."""
    ordered = sorted(set(frames))
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    ranges = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    listed = ", ".join(ranges[:_MAX_LISTED_RANGE_COUNT]) + " and more" * (len(ranges) > _MAX_LISTED_RANGE_COUNT)
    return f"frame {listed}" if len(ordered) == 1 else f"frames {listed}"
