"""The EF, its status, the reason to act on first, and the notes."""

from typing import TYPE_CHECKING

import qt
from slicer.i18n import tr as _

from LVEFEstimatorLib.core.choices import get_primary

from ..context import PanelContext

if TYPE_CHECKING:
    from LVEFEstimatorLib.editing.draft import Draft
    from LVEFEstimatorLib.study.exam import Exam

# Each style sets the foreground and the background, so that it is legible in the light and the dark theme.
_STATUS_COLOURS = {"ok": ("#1e8449", "white"), "review": ("#f5b041", "black"), "withheld": ("#c0392b", "white")}
_BADGE_STYLE = "QLabel {{ background: {}; color: {}; font-weight: bold; border-radius: 4px; padding: 4px 10px; }}"
_REASON_STYLE = "QLabel { background: #fdebd0; color: black; border-radius: 4px; padding: 3px; }"
_SECONDARY_TEXT_STYLE = "font-size: 9pt; font-weight: normal; white-space: nowrap"
_MAX_LINE_LENGTH = 62


class ResultSection:
    def __init__(self, context: PanelContext) -> None:
        self._context = context
        context.ui.efLabel.setTextFormat(qt.Qt.RichText)
        context.ui.reasonLabel.setStyleSheet(_REASON_STYLE)

    def refresh(self) -> None:
        ui, workspace, live_draft = self._context.ui, self._context.workspace, self._context.live_draft
        exam = workspace.get_exam(workspace.primary_cine)
        for widget in (ui.headlineRow, ui.figuresLabel, ui.notesBox):
            widget.setVisible(exam is not None)
        if exam:
            self._show_exam(exam, live_draft.notice if live_draft else None)
        else:
            for label in (ui.efLabel, ui.badgeLabel, ui.figuresLabel, ui.reasonLabel, ui.statusLabel):
                label.clear()
        ui.reasonLabel.setVisible(bool(ui.reasonLabel.text))

    def show_ef(self, exam: "Exam[Draft]") -> None:
        from LVEFEstimatorLib.export.result_text import format_headline

        self._context.ui.efLabel.setText(_format_headline_html(format_headline(exam.measurement, exam.is_biplane)))

    def _show_exam(self, exam: "Exam[Draft]", notice: str | None) -> None:
        from LVEFEstimatorLib.export import result_text

        ui, measurement, draft = self._context.ui, exam.measurement, self._context.draft or get_primary(exam.views)
        automatic_ef_percent = None if exam.is_biplane else draft.automatic_ef_percent
        lines = [result_text.format_secondary_values(measurement, automatic_ef_percent)]
        if exam.is_biplane:
            templates = {"a4c": _("Four-chamber alone: {result}"), "a2c": _("Two-chamber alone: {result}")}
            for role, view in exam.views.items():
                # The view is named on each line, so that no line can be read as the pair's.
                uncorrected = result_text.format_uncorrected_ef(view.automatic_ef_percent)
                results = result_text.format_headline(view.measurement), *uncorrected
                lines += [[templates[role].format(result=result)] for result in results]
        self.show_ef(exam)
        ui.figuresLabel.setText("\n".join(map(_wrap_phrases, lines)))
        ui.badgeLabel.setText({"ok": _("OK"), "review": _("REVIEW"), "withheld": _("WITHHELD")}[measurement.status])
        ui.badgeLabel.setStyleSheet(_BADGE_STYLE.format(*_STATUS_COLOURS[measurement.status]))

        ui.reasonLabel.setText("\n".join(filter(None, [*measurement.reasons[:1], notice])))
        other_reasons, notes = measurement.reasons[1:], list(measurement.notes)
        notes += result_text.format_grading_basis(measurement, exam.is_biplane)
        notes += result_text.format_peak_rates(draft.measurement)
        notes += result_text.format_measurement_sources(draft.measurement, draft.provenance)
        title = _("Further reasons ({reasons}) and notes ({notes})") if other_reasons else _("Notes ({notes})")
        ui.notesBox.setTitle(title.format(reasons=len(other_reasons), notes=len(notes)))
        ui.statusLabel.setText("\n".join(f"• {message}" for message in (*other_reasons, *notes)))


def _format_headline_html(headline: str) -> str:
    """Shrink the method and the grade to fit beside the EF. A headline holds no user input, so it is not escaped."""
    number, bracket, details = headline.partition("(")
    return f'{number}<span style="{_SECONDARY_TEXT_STYLE}">({details}</span>' if bracket else headline


def _wrap_phrases(phrases: list[str]) -> str:
    """Join the phrases into lines. Qt's own wrapping would separate a number from its name."""
    lines: list[str] = []
    for phrase in phrases:
        fits = lines and len(lines[-1]) + len(phrase) < _MAX_LINE_LENGTH
        lines.append(f"{lines.pop()} · {phrase}" if fits else phrase)
    return "\n".join(lines)
