from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

from LVEFEstimatorLib import Acquisition, Exam, Extras, Overrides, read_clip, write_results
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import create_finding
from LVEFEstimatorLib.export.file_names import EXAM_FILE_NAMES
from LVEFEstimatorLib.storage.staging import stage_result
from support import file_variants
from support.commands import read_result_json, run_lvef
from support.dicom_validation import assert_valid_dicom
from support.doc_examples import list_examples
from support.exams import make_narrower_analysis, remeasure_analysis
from support.phantoms import make_phantom_analysis
from support.result_edits import SimulatedReaderSession, overwrite_masks_externally

SR_EXTRAS, SR_FILENAME = Extras(dicom_sr=True), "measurements.sr.dcm"
EF, EDV, ESV = "18043-0", "18026-5", "18148-7"


class ParsedSr:
    """A structured report as highdicom reads it."""

    def __init__(self, directory):
        assert_valid_dicom(directory / SR_FILENAME)
        self.document = highdicom.sr.srread(directory / SR_FILENAME)
        assert self.document.ContentTemplateSequence[0].TemplateIdentifier == "1500"
        (self.group,) = self.document.content.get_image_measurement_groups()
        self.measurements = {item.name.value: item for item in self.group.get_measurements()}
        self.numbers = {code: item.value for code, item in self.measurements.items()}
        (self.status,), self.comments = map(self.find_texts, (codes.DCM.QualityAssessment, codes.DCM.Comment))
        self.views = [item.value.value for item in self.group.get_qualitative_evaluations()]

    def find_texts(self, name):
        return [item.value for item in highdicom.sr.utils.find_content_items(self.group[0], name)]

    def get_frames(self, code=None):
        images = self.measurements[code].referenced_images if code else self.group.source_images
        return {image.referenced_sop_instance_uid: image.referenced_frame_numbers for image in images}


@pytest.fixture(scope="module")
def phantom():
    return make_phantom_analysis(2)


def save_as_dicom(analysis, path, **header):
    source = file_variants.make_cine_dataset(analysis.masks.astype(np.uint8), **header)
    return remeasure_analysis(
        analysis, acquisition=read_clip(file_variants.save_dicom_dataset(source, path)).acquisition
    ), source


def list_frame_numbers(analysis, name):
    return [getattr(beat, name) + 1 for beat in analysis.measurement.used_beats]


@pytest.mark.parametrize(("method", "code"), [("area-length", "125205"), ("simpson", "125208")])
def test_a_clips_numbers_read_back_with_their_method_patient_and_frames(phantom, tmp_path, method, code):
    analysis = remeasure_analysis(phantom, overrides=Overrides(method))
    analysis, source = save_as_dicom(analysis, tmp_path / "clip", PatientBirthDate="1950.02.01", PatientSex="U")
    record = write_results(analysis, tmp_path / "out", extras=SR_EXTRAS)

    sr = ParsedSr(tmp_path / "out")
    expected = record.measurement.ef_percent, record.measurement.edv_ml, record.measurement.esv_ml
    assert [sr.numbers[code] for code in (EF, EDV, ESV)] == pytest.approx(expected, abs=0.006)
    assert [sr.measurements[code].unit.value for code in (EF, EDV, ESV)] == ["%", "ml", "ml"]
    assert (sr.group.method.value, sr.group.finding_sites[0].value.value) == (code, "87878005")
    (method_item,) = highdicom.sr.utils.find_content_items(sr.group[0], codes.SCT.MeasurementMethod)
    assert method_item.RelationshipType == "HAS CONCEPT MOD"
    assert sr.get_frames(EDV) == {source.SOPInstanceUID: list_frame_numbers(analysis, "ed_frame")}
    assert sr.get_frames(ESV) == {source.SOPInstanceUID: list_frame_numbers(analysis, "es_frame")}
    assert (sr.document.PatientName, sr.document.StudyInstanceUID) == (
        file_variants.PATIENT_NAME,
        source.StudyInstanceUID,
    )
    assert sr.status == "ok"
    assert [path.name for path in (tmp_path / "out").glob("*.dcm")] == [SR_FILENAME]


@pytest.mark.parametrize("second_study", ["1.2.3", "1.2.4"])
def test_a_pair_has_the_biplane_numbers_and_refers_to_both_clips(phantom, tmp_path, second_study):
    four_chamber, first_header = save_as_dicom(phantom, tmp_path / "four", StudyInstanceUID="1.2.3")
    two_chamber, second_header = save_as_dicom(
        make_narrower_analysis(phantom), tmp_path / "two", StudyInstanceUID=second_study
    )
    record = write_results(Exam.of({"a4c": four_chamber, "a2c": two_chamber}), tmp_path / "out", extras=SR_EXTRAS)

    sr = ParsedSr(tmp_path / "out")
    assert sr.numbers[EDV] == pytest.approx(record.measurement.edv_ml, abs=0.006) != record.a4c.measurement.edv_ml
    assert sr.group.method.value == "125207"
    assert sr.views == ["399214001", "399232001"]
    frames = {
        first_header.SOPInstanceUID: list_frame_numbers(four_chamber, "es_frame"),
        second_header.SOPInstanceUID: list_frame_numbers(two_chamber, "es_frame"),
    }
    assert sr.get_frames(ESV) == frames
    assert list_frame_numbers(four_chamber, "es_frame") != list_frame_numbers(two_chamber, "es_frame")
    assert {instance for _, _, instance, _ in sr.document.get_evidence()} == frames.keys()
    assert ("PertinentOtherEvidenceSequence" in sr.document) == (second_study != first_header.StudyInstanceUID)
    assert sr.status == record.measurement.status
    assert set(record.measurement.reasons) <= set(sr.comments)
    assert (sr.status == "review") == (second_study == "1.2.4")
    assert not (tmp_path / "out" / f"a2c_{SR_FILENAME}").exists()


@pytest.mark.filterwarnings("error:.*Marlow")
def test_an_odd_name_and_an_impossible_date_neither_stop_the_sr_nor_reach_the_log(phantom, tmp_path, caplog):
    analysis, _ = save_as_dicom(phantom, tmp_path / "clip", PatientName="Marlow Hester", StudyDate="20200231")
    with caplog.at_level("INFO"):
        write_results(analysis, tmp_path / "out", extras=SR_EXTRAS)
    assert pydicom.dcmread(tmp_path / "out" / SR_FILENAME).PatientName == "Marlow Hester"
    assert "Marlow" not in caplog.text


def test_the_manuals_example_prints_the_numbers(phantom, tmp_path, monkeypatch, capsys):
    analysis, _ = save_as_dicom(phantom, tmp_path / "clip")
    record = write_results(analysis, tmp_path / "results" / "clip", extras=SR_EXTRAS)
    monkeypatch.chdir(tmp_path)
    exec(list_examples("publishing.md")[0], {})
    assert f"Ejection Fraction by US {round(record.measurement.ef_percent, 2)} %" in capsys.readouterr().out


def test_a_withheld_result_has_its_reason_and_no_number(phantom, tmp_path):
    provenance = replace(phantom.provenance, findings=(create_finding(FindingCode.NOT_APICAL),))
    analysis, source = save_as_dicom(remeasure_analysis(phantom, provenance=provenance), tmp_path / "clip")
    write_results(analysis, tmp_path / "out", extras=SR_EXTRAS)
    sr = ParsedSr(tmp_path / "out")
    assert (sr.numbers, sr.status, sr.comments[0]) == ({}, "withheld", FindingCode.NOT_APICAL.template)
    assert sr.get_frames() == {source.SOPInstanceUID: None}


def test_a_sr_never_refers_to_another_patients_clip(phantom, tmp_path):
    four_chamber, first_header = save_as_dicom(phantom, tmp_path / "four")
    two_chamber, _ = save_as_dicom(make_narrower_analysis(phantom), tmp_path / "two", PatientID="another")
    write_results(Exam.of({"a4c": four_chamber, "a2c": two_chamber}), tmp_path / "out", extras=SR_EXTRAS)
    sr = ParsedSr(tmp_path / "out")
    assert sr.numbers == {}
    assert list(sr.get_frames()) == [first_header.SOPInstanceUID]


def test_two_videos_without_a_scale_give_an_ef_alone_and_images_in_one_study(phantom, tmp_path):
    views = {"a4c": phantom, "a2c": make_narrower_analysis(phantom)}
    exam = Exam.of({role: remeasure_analysis(view, acquisition=Acquisition()) for role, view in views.items()})
    frames = {role: view.masks.astype(np.uint8) for role, view in views.items()}
    directory = stage_result(
        exam, frames, Extras(dicom_seg=True, gif=True, dicom_sr=True).exam_extras, tmp_path
    ).directory

    sr, images = ParsedSr(directory), [pydicom.dcmread(path) for path in directory.glob("*image.dcm")]
    assert list(sr.numbers) == [EF]
    assert len(images) == 2
    assert sr.get_frames().keys() == {image.SOPInstanceUID for image in images}
    assert {image.StudyInstanceUID for image in images} == {sr.document.StudyInstanceUID}
    assert {path.name for path in directory.iterdir() if path.suffix not in (".csv", ".nrrd")} <= set(EXAM_FILE_NAMES)
    assert not Extras(dicom_seg=True, images=True, preview=True, gif=True).exam_extras


def test_a_video_paired_with_a_dicom_clip_is_not_given_its_patient(phantom, tmp_path):
    two_chamber, source = save_as_dicom(make_narrower_analysis(phantom), tmp_path / "two")
    write_results(
        Exam.of({"a4c": phantom, "a2c": two_chamber}), tmp_path / "out", phantom.masks.astype(np.uint8), SR_EXTRAS
    )
    assert ParsedSr(tmp_path / "out").document.StudyInstanceUID == source.StudyInstanceUID
    assert pydicom.dcmread(tmp_path / "out" / "image.dcm").PatientID == ""


@pytest.mark.parametrize("file_format", ["DICOM stills", "DICOM anonymised"])
def test_stills_and_stripped_files_get_a_valid_sr(phantom, tmp_path, file_format):
    (tmp_path / "in").mkdir()
    frames = phantom.masks.astype(np.uint8)
    acquisition = read_clip(file_variants.FORMAT_WRITERS[file_format](frames, tmp_path / "in")).acquisition
    write_results(analysis := remeasure_analysis(phantom, acquisition=acquisition), tmp_path / "out", frames, SR_EXTRAS)
    sr = ParsedSr(tmp_path / "out")
    assert sr.numbers[EF] == pytest.approx(analysis.measurement.ef_percent, abs=0.006)
    if file_format == "DICOM stills":
        stills = (acquisition.source.sop_instance_uids[frame - 1] for frame in list_frame_numbers(analysis, "ed_frame"))
        assert sr.get_frames(EDV) == dict.fromkeys(stills)


def test_the_sr_follows_corrections_made_here_and_in_another_program(phantom, tmp_path):
    analysis, _ = save_as_dicom(phantom, tmp_path / "clip.dcm")
    write_results(analysis, tmp_path / "given")
    run_lvef(
        "analyze",
        tmp_path / "clip.dcm",
        "--masks",
        tmp_path / "given" / "masks.seg.nrrd",
        "--dicom-sr",
        "--out",
        tmp_path / "out",
    )
    directory, efs = tmp_path / "out" / "clip", []
    for change in (
        lambda: None,
        lambda: SimulatedReaderSession(directory, "Ann").correct(2).save(),
        lambda: overwrite_masks_externally(directory, 3),
    ):
        change()
        run_lvef("results", tmp_path / "out")
        efs.append((sr := ParsedSr(directory)).numbers[EF])
        assert efs[-1] == pytest.approx(read_result_json(directory)["ef_percent"], abs=0.006)
        assert any("corrected this" in comment for comment in sr.comments) == (len(efs) > 1)
    assert len(set(efs)) == 3
