"""A message that was stored without a code is classified by its wording."""

from string import Formatter

import pytest

from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding
from LVEFEstimatorLib.storage.migrations.documents.findings import classify_message, parse_legacy_verdict


def create_example_finding(code):
    fields = Formatter().parse(code.template)
    return create_finding(code, [3, 4, 9], **{name: 61.5 if spec else "a\nb" for _, name, spec, _ in fields if name})


def test_every_catalogue_message_is_classified_as_its_code():
    findings = [create_example_finding(code) for code in FindingCode if code.template != "{message}"]
    for finding in findings:
        variants = finding, finding.to_overruled(), finding.for_view("Two-chamber")
        messages = [finding.message, *(variant.text for variant in variants)]
        assert set(map(classify_message, messages)) == {finding.code}
    assert len(findings) > 70


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (
            "The frame times give 900 bpm, which cannot be, so no heart rate is given.",
            FindingCode.IMPOSSIBLE_HEART_RATE,
        ),
        (
            "Four-chamber: The clip's edge may have cut the only systole short, so the EF may be too low.",
            FindingCode.INCOMPLETE_SYSTOLE,
        ),
        ("The header says RGB, but the pixels are YBR, and were read as such.", FindingCode.HEADER_MISMATCH),
        ("The header's calibration is for a picture of at least 595 x 414 pixels.", FindingCode.REJECTED_PIXEL_SIZE),
        ("The file is empty.", FindingCode.UNCLASSIFIED),
    ],
)
def test_messages_of_releases_up_to_0_3_are_classified(message, code):
    assert classify_message(message) is code


def test_the_verdict_of_release_0_1_is_recovered_from_its_reasons():
    reasons = [
        "The two clips are from different patients: their PatientID differs.",
        "The two clips are from different studies.",
        "Two-chamber: The outline is unsteady.",
    ]
    assert [(finding.code, finding.severity) for finding in parse_legacy_verdict(reasons)] == [
        (FindingCode.DIFFERENT_PATIENTS, "withheld"),
        (FindingCode.DIFFERENT_STUDIES, "review"),
    ]
