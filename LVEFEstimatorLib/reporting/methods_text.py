"""The methods paragraph for a results directory. It names no person. Imports nothing heavy.

Every sentence is derived from the records, so the text is also true of a directory that several runs have filled.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from ..inference.model_card import ModelCard, list_bundled_segmenters, read_model_card
from ..storage.current_results import ResultRow, list_row_revisions
from ..storage.schema import MeasurementRecord, ResultRecord
from ..storage.signatures import EXTERNAL_PROGRAM_READER, IMPORTED_MASKS_READER, MODEL_READER
from ..storage.studies import StudyResult

type _CitationFormatter = Callable[[str], str]
"""Adds a reference to the list, and returns its number in brackets."""
_GUIDELINE_REFERENCE = (
    'R. M. Lang, L. P. Badano, V. Mor-Avi, et al., "Recommendations for Cardiac Chamber Quantification by '
    "Echocardiography in Adults: An Update from the American Society of Echocardiography and the European Association "
    'of Cardiovascular Imaging", Journal of the American Society of Echocardiography 28(1), 1-39, 2015. '
    "doi:10.1016/j.echo.2014.10.003"
)
_PAPER_TITLE = '"Lightweight and Interpretable Left Ventricular Ejection Fraction Estimation using Mobile U-Net".'
_METHOD_PHRASES = {
    "area-length": "the single-plane area-length method",
    "simpson": "the single-plane method of discs (Simpson, 20 discs)",
}
_SETTING_PHRASES = {
    "pixel_size_mm": "The pixel size was given by the user",
    "frame_rate_hz": "The frame rate was given by the user",
    "measure_anyway": "The software was told to give an EF even if it doubted the view or the outline",
}
_STATUS_PHRASES = {
    "ok": "passed the automatic quality checks",
    "review": "{} flagged for review",
    "withheld": "had the EF withheld",
    "error": "could not be analysed",
}
_EXCLUSION_PHRASES = {
    "premature": "as premature",
    "after a premature beat": "for following a premature beat",
    "excluded": "by a reader",
    "no ejection": "for showing no ejection",
    "across a break": "for a change of depth or view",
    "cut short": "as cut short by the clip's edge",
    "in shadow": "for a wall in shadow",
}
# The rules are those of study/loop_penalties.py.
_LOOP_SELECTION_TEXT = (
    "Clips were grouped by study, and the model named the view of each. Among the loops that gave an EF, the software "
    "chose a four-chamber and a two-chamber one by fixed rules, which prefer no colour flow, whole beats, no quality "
    "warning, the least foreshortening, a sharp picture and similar heart rates."
)


def build_methods_text(rows: Sequence[ResultRow], studies: Sequence[StudyResult], reader: str | None) -> str:
    """Return the paragraph, followed by its references."""
    references: dict[str, int] = {}

    def cite(reference: str) -> str:
        return f"[{references.setdefault(reference, len(references) + 1)}]"

    # A reader's row for a clip that they have not read is empty, and says nothing about the clip.
    read_rows = [row for row in rows if not (reader and _lacks_reader_revision(row))]
    records, study_records = [row.record for row in read_rows], [study.record for study in studies]
    outlined_clips = [view for record in records for view in record.views.values() if view.has_masks]
    measured_clips = [clip for clip in outlined_clips if clip.measurement.ef_percent is not None]
    measurements = [record.measurement for record in (*records, *study_records)]
    pairs = [record for record in records if record.a2c]
    releases = _format_list(sorted({record.bookkeeping.software_version for record in records if record.has_masks}))
    sentences = [
        "Left ventricular ejection fraction (EF) was measured on apical echocardiograms with LVEFEstimator "
        f"{releases}, which is research software and not a medical device."
        if releases
        else "No clip has been measured.",
        *_describe_segmentation(outlined_clips, cite),
        *_describe_beats(measured_clips, cite),
        *_describe_volumes(measured_clips, measurements),
        *_describe_guideline(measurements, cite),
        *_describe_studies(studies),
        *_describe_review(read_rows, reader, len(rows) - len(read_rows)),
        *_describe_visual_estimates(records),
        *_describe_statuses([record for record in records if not record.a2c], "single clip" if pairs else "clip"),
        *_describe_statuses(pairs, "pair of clips", "pairs of clips"),
        *_describe_statuses(study_records, *_get_study_nouns(studies)),
    ]
    reference_list = "\n".join(f"[{number}] {reference}" for reference, number in references.items())
    return "\n\n".join(filter(None, (" ".join(sentences), reference_list)))


def format_count(count: int, singular: str, plural: str = "") -> str:
    return f"{count} {singular if count == 1 else plural or singular + 's'}"


def _lacks_reader_revision(row: ResultRow) -> bool:
    return not row.record.has_masks and any(result.record.has_masks for result in row.history)


def _describe_segmentation(clips: Sequence[ResultRecord], cite: _CitationFormatter) -> Iterator[str]:
    provenances = (clip.segmentation.provenance for clip in clips)
    models = Counter((provenance.model_name, provenance.model_sha256) for provenance in provenances)
    for (name, checksum), count in models.most_common():
        subset = _format_subset(count, clips)
        clause = f'The cavity was outlined on every frame{subset} by the neural network "{name}" (SHA-256 {checksum})'
        if name is None:
            yield f"The outlines of the ventricle were drawn in another program{subset}."
        elif card := _load_bundled_cards().get(checksum or ""):
            yield f"{clause}, a Mobile U-Net trained on the CAMUS data set {cite(card.citation)}."
        else:
            yield (
                f"{clause}. [This model does not come with the present release, so add its training data from its "
                "card. If it is or was fine-tuned from one of ours, its licence asks you to cite "
                f"{cite(read_model_card('default').citation)}.]"
            )


def _describe_beats(clips: Sequence[ResultRecord], cite: _CitationFormatter) -> Iterator[str]:
    segmentations = (clip.segmentation for clip in clips)
    rule_sets = [item.rules for item in segmentations if (item.overrides or {}).get("find_beats", True)]
    if count := len(rule_sets) - rule_sets.count("paper"):
        subset = _format_subset(count, clips)
        yield f"End-diastole and end-systole were found automatically from the volume curve{subset}."
    if count := rule_sets.count("paper"):
        yield f"Landmarks and beats were found by the rules of {cite(_PAPER_TITLE)}{_format_subset(count, clips)}."
    if count := len(clips) - len(rule_sets):
        yield f"The frames of end-diastole and end-systole were given by the user{_format_subset(count, clips)}."
    counts = [sum(beat.is_counted for beat in clip.measurement.beats) for clip in clips]
    if counts and max(counts) == 1:
        yield "Each EF is from one beat."
    elif counts:
        span = f"{min(counts)} to {max(counts)}" if min(counts) < max(counts) else counts[0]
        yield f"A clip's EF is the mean over {span} beats."
    exclusions = Counter(beat.left_out for clip in clips for beat in clip.measurement.beats if beat.left_out)
    if total := exclusions.total():
        reasons = _format_list(f"{count} {_EXCLUSION_PHRASES[reason]}" for reason, count in exclusions.most_common())
        subject = format_count(total, "beat was", "beats were")
        yield f"Besides the {sum(counts)} that counted, {subject} left out: {reasons}."


def _describe_volumes(clips: Sequence[ResultRecord], measurements: Sequence[MeasurementRecord]) -> Iterator[str]:
    if methods := Counter(clip.measurement.method or "area-length" for clip in clips).most_common():
        phrases = (f"by {_METHOD_PHRASES[method]}{_format_subset(count, clips)}" for method, count in methods)
        yield f"Volumes and EF of single views were calculated {_format_list(phrases)}."
    if any(values.method not in _METHOD_PHRASES and values.ef_percent is not None for values in measurements):
        yield "Four-chamber and two-chamber views were combined by the biplane method of discs (Simpson, 20 discs)."
    for setting, phrase in _SETTING_PHRASES.items():
        if count := sum(bool((clip.segmentation.overrides or {}).get(setting)) for clip in clips):
            yield f"{phrase}{_format_subset(count, clips)}."
    if count := sum(clip.measurement.edv_ml is None for clip in clips):
        yield f"No absolute volumes were obtained{_format_subset(count, clips)}, because the scale was not known."


def _describe_guideline(measurements: Sequence[MeasurementRecord], cite: _CitationFormatter) -> Iterator[str]:
    if any(values.edv_index_ml_m2 for values in measurements):
        yield "Where height and weight were known, volumes were indexed to body surface area by Mosteller's formula."
    if any(values.ef_grade for values in measurements):
        subject = "EF and ventricular size were" if any(values.size_grade for values in measurements) else "the EF was"
        citation = cite(_GUIDELINE_REFERENCE)
        yield f"Where an adult's sex was known, {subject} graded by the 2015 ASE/EACVI ranges {citation}."


def _describe_studies(studies: Sequence[StudyResult]) -> Iterator[str]:
    nouns, selections = _get_study_nouns(studies), [study.selected_rows for study in studies if not study.given_pair]
    if selections:
        yield _LOOP_SELECTION_TEXT
    if count := sum(any(row.study and row.study.chosen_as for row in rows) for rows in selections):
        yield f"In {format_count(count, *nouns)}, a reader chose one or both loops instead."
    if any(row.record.has_review for rows in selections for row in rows):
        yield "A loop that had been corrected or accepted took precedence over those rules."
    if count := len(studies) - len(selections):
        yield f"In {format_count(count, *nouns)}, the user gave the two clips as a pair."
    view_counts = [len(study.record.views) for study in studies if study.record.measurement.ef_percent is not None]
    counts = {"biplane": view_counts.count(2), "from a single view": view_counts.count(1)}
    if phrases := [f"{kind} in {format_count(count, *nouns)}" for kind, count in counts.items() if count]:
        yield f"The EF is {_format_list(phrases)}."


def _get_study_nouns(studies: Sequence[StudyResult]) -> tuple[str, str]:
    if any(study.label.stage for study in studies):
        return "study or stress stage", "studies or stress stages"
    return "study", "studies"


def _describe_review(rows: Sequence[ResultRow], reader: str | None, unread_count: int) -> Iterator[str]:
    rows = [row for row in rows if row.record.has_masks]
    reviewed_rows = [row for row in rows if row.record.has_review]
    uncorrected_rows = (row for row in rows if not row.record.segmentation.corrected)
    accepted_count = sum(row.record.bookkeeping.reviewed == "accepted" for row in uncorrected_rows)
    corrected_count = len(reviewed_rows) - accepted_count
    counts = {"corrected by hand": corrected_count, "checked and accepted without change": accepted_count}
    if phrases := [f"{format_count(count, 'was', 'were')} {action}" for action, count in counts.items() if count]:
        yield f"Of {format_count(len(rows), 'result')} with outlines, {_format_list(phrases)}."
    elif rows:
        yield "The results are reported without manual correction."
    revisions = (item for row in reviewed_rows for item in ([row.result] if reader else list_row_revisions(row)))
    names = {revision.record.signature.reader for revision in revisions if revision.record.has_review}
    programs = {MODEL_READER, IMPORTED_MASKS_READER, EXTERNAL_PROGRAM_READER}
    people = {name.casefold() for name in names - programs if name}
    if people:
        has_unnamed_reader = not names.isdisjoint((None, EXTERNAL_PROGRAM_READER))
        yield f"This was done by {'at least ' * has_unnamed_reader}{format_count(len(people), 'reader')}."
    if len(people) > 1:
        yield "Where several read the same clip, the latest reading was used."
    if unread_count:
        owner = "the model's" if reader and reader.casefold() == MODEL_READER else "one reader's"
        yield f"Only {owner} readings were used, which leaves out {format_count(unread_count, 'result')}."


def _describe_visual_estimates(records: Sequence[ResultRecord]) -> Iterator[str]:
    estimates = filter(None, (record.visual_estimate for record in records))
    models = Counter((item.model_name, item.model_sha256) for item in estimates if item.ef_percent is not None)
    for (name, checksum), count in models.most_common():
        yield (
            f'For {format_count(count, "clip")}, the network "{name}" (SHA-256 {checksum}) also estimated the EF '
            "without an outline; that estimate entered no other number."
        )


def _describe_statuses(records: Sequence[ResultRecord], *nouns: str) -> Iterator[str]:
    counts = Counter[str](record.measurement.status for record in records)
    phrases = [
        f"{count} {template.format('was' if count == 1 else 'were')}"
        for status, template in _STATUS_PHRASES.items()
        if (count := counts[status])
    ]
    if phrases:
        yield f"Of {format_count(len(records), *nouns)}, {_format_list(phrases)}."


@cache
def _load_bundled_cards() -> dict[str, ModelCard]:
    return {card.sha256: card for card in map(read_model_card, list_bundled_segmenters())}


def _format_subset(count: int, clips: Sequence[ResultRecord]) -> str:
    """Return a phrase such as " in 3 clips", or "" if `count` covers all `clips`."""
    return "" if count == len(clips) else f" in {format_count(count, 'clip')}"


def _format_list(phrases: Iterable[str]) -> str:
    *others, last = [*phrases] or [""]
    return f"{', '.join(others)} and {last}" if others else last
