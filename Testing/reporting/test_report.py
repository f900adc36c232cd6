import base64
import re
import shutil
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pypdfium2
import pytest
from playwright.sync_api import expect, sync_playwright

from LVEFEstimatorLib import Acquisition, Overrides, measure, write_results
from LVEFEstimatorLib.core.finding_catalogue import FindingCode
from LVEFEstimatorLib.core.findings import Finding
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.study_label import StudyLabel
from LVEFEstimatorLib.export.preview import PREVIEW_HEIGHT_PX, write_preview
from LVEFEstimatorLib.export.redaction.ventricle_region import VentricleCrop
from LVEFEstimatorLib.measurement.overrides import ChosenBeat
from LVEFEstimatorLib.reporting.html.page import write_report
from LVEFEstimatorLib.storage.current_results import ResultRow
from LVEFEstimatorLib.storage.repository import ResultsRepository
from LVEFEstimatorLib.storage.schema import ClipIdentity, MeasurementRecord, ResultRecord, SegmentationRecord
from LVEFEstimatorLib.storage.stored_result import StoredResult
from LVEFEstimatorLib.storage.studies import StudyResult, build_study_results
from LVEFEstimatorLib.study.exam import Exam
from LVEFEstimatorLib.study.outcomes import SelectedView
from support import file_variants, pacs
from support.commands import read_csv_rows, read_summary_rows, run_lvef, write_sample_copies
from support.exams import replace_masks
from support.phantoms import COMPLETE_BEAT_INDICES, PIXEL_SIZE_MM, make_phantom_analysis

MARKUP_NAME = "=1+1\"'><img src=x onerror=document.title='run'><!-- rows -->$total"
UID = "1.2.826.0.1.3680043.8.498.7"
LONG_REASON = "This reason is long, " + "and it goes on " * 20 + "to its end."
ENTRIES = ".list > tbody > tr:not([hidden])"


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory, sample):
    directory = tmp_path_factory.mktemp("report")
    file_variants.save_dicom_dataset(
        file_variants.make_cine_dataset(sample.frames[COMPLETE_BEAT_INDICES]), directory / "beats.dcm"
    )
    file_variants.save_dicom_dataset(file_variants.make_cine_dataset(sample.frames[:4] * 0), directory / "blank.dcm")
    (directory / "cut.avi").touch()
    write_sample_copies(directory, f"{MARKUP_NAME}.dcm")
    run_lvef("analyze", directory, "--out", directory / "out")
    return directory / "out"


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    """Results of a ventricle that goes from 120 to 50 ml once a second, at 20 frames a second."""
    directory, phantom = tmp_path_factory.mktemp("phantoms"), make_phantom_analysis()
    first_beat = phantom.measurement.beats[0]

    def make_analysis(masks=phantom.masks, acquisition=phantom.acquisition, view="a4c", **options):
        overrides, provenance = Overrides(**options), Provenance("phantom", "0" * 64, ef_margin=8, view=view)
        measurement = measure(masks, acquisition, overrides, provenance)
        return replace(
            replace_masks(phantom, masks),
            acquisition=acquisition,
            overrides=overrides,
            provenance=provenance,
            measurement=measurement,
        )

    def write_phantom(name, **views):
        write_results(Exam(views), directory / name)
        result = StoredResult.from_directory(directory / name)
        for role, analysis in views.items():
            images = tuple(np.where(analysis.masks[list(analysis.measurement.shown_frames)], 20, 150).astype(np.uint8))
            write_preview(
                analysis, VentricleCrop(np.s_[:, :], 150 / 160, images), result.get_file_path("preview.jpg", role)
            )
        return result

    four_chamber, two_chamber = make_analysis(), make_analysis(view="a2c")
    return {
        "four": write_phantom("four", single=four_chamber),
        "two": write_phantom("two", single=two_chamber),
        "pair": write_phantom("pair", a4c=four_chamber, a2c=two_chamber),
        "excluded": write_phantom(
            "excluded",
            single=make_analysis(beats=(ChosenBeat(first_beat.ed_frame, first_beat.es_frame, included=False),)),
        ),
        "bare": write_phantom("bare", single=make_analysis(acquisition=Acquisition())),
        "frozen": write_phantom("frozen", single=make_analysis(phantom.masks[[0] * 30], Acquisition(PIXEL_SIZE_MM))),
        "still": write_phantom("still", single=make_analysis(phantom.masks[:1], Acquisition(PIXEL_SIZE_MM))),
    }


def make_findings(severity, *messages, code=FindingCode.UNCLASSIFIED):
    return tuple(Finding(code, severity, message) for message in messages)


def make_row(result, name=None, **values):
    """Return a row with these measurement `values`. With a `name`, it has a copy of the result's directory."""
    directory = result.directory.with_name(name or result.directory.name)
    if not directory.exists():
        shutil.copytree(result.directory, directory)
    result = StoredResult(directory, result.record.with_measurement(**values))
    return ResultRow(result, (result,), None, None)


def make_rejected_row(directory, reason, status="withheld", view=None, clip_id=None):
    measurement = MeasurementRecord(findings=make_findings(status, reason))
    result = StoredResult(directory, ResultRecord(measurement, SegmentationRecord(view=view), ClipIdentity(id=clip_id)))
    return ResultRow(result, (result,), None, None)


@pytest.fixture(scope="module")
def cohort(phantoms):
    """The rows and the studies: a biplane study, one with a single view, one without an EF, and three lone clips."""
    four_chamber, two_chamber, directory = phantoms["four"], phantoms["two"], phantoms["four"].directory.parent
    clip_findings = make_findings("review", "Only this clip has this reason.", code=FindingCode.JITTER)
    selected_rows = make_row(four_chamber, "IM_four"), make_row(two_chamber, "IM_two", findings=clip_findings)
    alternative_rows = tuple(
        make_row(four_chamber, f"IM_spare{ef}", ef_percent=ef, findings=make_findings("ok", f"A spare loop of {ef}."))
        for ef in (61, 52)
    )
    rejected_rows = [
        *(make_rejected_row(directory / f"IM{index:04}", "Not an apical view.", view="other") for index in range(60)),
        make_rejected_row(directory / "IM_flow", "Colour flow.", view="a4c"),
        make_rejected_row(directory / "IM_cut", "Cut off.", "error"),
    ]
    biplane_study = StudyResult(
        label=StudyLabel("key", "patient 1", UID, "Rest", "ID-0042", "2024-03-01"),
        relative_directory="p1",
        rows=(*selected_rows, *alternative_rows, *rejected_rows),
        record=phantoms["pair"].record.with_measurement(findings=(), ef_percent=57.26, edv_ml=118.2, esv_ml=50.5),
        selected_views=(SelectedView("a4c", selected_rows[0], alternative_rows), SelectedView("a2c", selected_rows[1])),
        selection_reasons=("IM_four has the longest axis.", "IM_two is the only one."),
    )
    only_row = make_row(two_chamber, "IM_alone", findings=make_findings("review", LONG_REASON))
    long_axis_row = make_rejected_row(directory / "IM_plax", "A long-axis view.", view="other")
    withheld_record = ResultRecord(MeasurementRecord(findings=make_findings("withheld", "No clip gives an EF.")))
    studies = [
        biplane_study,
        StudyResult(
            label=StudyLabel("none", "patient 3"),
            relative_directory="p3",
            rows=(long_axis_row,),
            record=withheld_record,
        ),
        StudyResult(
            label=StudyLabel("one", "patient 2"),
            relative_directory="p2",
            rows=(only_row,),
            record=only_row.record,
            selected_views=(SelectedView("a2c", only_row),),
        ),
    ]
    lone_rows = [
        make_row(four_chamber, "Jose\N{COMBINING ACUTE ACCENT} 7", edv_index_ml_m2=95, size_grade="moderately dilated"),
        make_row(phantoms["excluded"], "stroke_01", findings=make_findings("review", "Look at the apex.")),
        make_row(phantoms["frozen"], "a_name_without_a_space_" * 4),
    ]
    return [*(row for study in studies for row in study.rows), *lone_rows], studies


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(offline=True), []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def open_report(page, tmp_path):
    def open_report(rows, studies=()):
        write_report(tmp_path / "report.html", rows, None, studies)
        page.goto((tmp_path / "report.html").as_uri())

    return open_report


def read_column(page, index):
    return [text.strip() for text in page.locator(f"{ENTRIES} > :nth-child({index})").all_text_contents()]


def read_titles(page):
    return page.locator(f"{ENTRIES} > th > bdi").all_text_contents()


def find_entry(page, title):
    return page.locator(ENTRIES).filter(has=page.locator("> th > bdi", has_text=title))


def read_captions(locator):
    return locator.locator("figcaption span").all_text_contents()


def test_the_report_stands_alone_sorts_and_keeps_names_as_text(output_directory, page, open_report):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    open_report(ResultsRepository(output_directory).list_rows())
    assert read_column(page, 2) == ["review", "withheld", "error", "ok"]
    assert read_titles(page)[0] == f"{MARKUP_NAME}.dcm"
    heights = "Promise.all([...document.images].map(element => element.decode().then(() => element.naturalHeight)))"
    assert page.evaluate(heights) == [350] * 2
    assert page.locator("polyline").count() == 2
    assert find_entry(page, "beats.dcm").locator(".beats .used").count() >= 2

    fractions = sorted(
        f"{float(row['ef_percent']):.1f}" for row in read_summary_rows(output_directory) if row["ef_percent"]
    )
    for expected in (fractions, fractions[::-1]):
        page.get_by_role("button", name="EF %").click()
        assert [text[:4] for text in read_column(page, 3)] == [*expected, "", ""]
    page.get_by_label("Reason").fill("EMPTY")
    assert read_column(page, 2) == ["error"]
    assert page.title() == "Ejection fractions"
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_a_study_shows_its_result_its_two_views_and_why_they_won(open_report, page, cohort):
    open_report(*cohort)
    assert read_titles(page)[:4] == ["patient 2", "patient 3", "patient 1, Rest", "stroke_01"]
    assert len(read_titles(page)) == 6
    assert "3 studies with 68 clips, and 3 clips of no study" in page.inner_text("header")
    study = find_entry(page, "patient 1")
    study.scroll_into_view_if_needed()
    for text in (
        *("ID-0042", "2024-03-01", "57.3%", "biplane Simpson", "118 ml", *cohort[1][0].selection_reasons),
        "The 2 other usable four-chamber loops have EFs from 52.0 to 61.0%.",
        "There is no other usable two-chamber loop.",
        "Only this clip has this reason.",
        "64 other clips: 61 withheld, 1 error, 2 ok",
    ):
        expect(study.get_by_text(text).first).to_be_visible()
    views = study.locator("> .body > .view").all()
    for view, text, selected_row in zip(
        views, ("four-chamber IM_four", "two-chamber IM_two"), cohort[1][0].selected_rows, strict=True
    ):
        expect(view.locator("h3")).to_contain_text(f"{text} EF {selected_row.record.measurement.ef_percent:.1f}%")
        assert [view.locator(part).count() for part in ("img", "svg", ".beats .used")] == [1, 1, 3]
    expect(study.get_by_text("IM0031")).to_be_hidden()
    study.get_by_text("64 other clips").click()
    expect(study.locator(".refused li", has_text="IM0031")).to_contain_text(re.compile("Other view.*Not an apical"))
    expect(study.get_by_text("IM0031")).to_be_visible()
    assert UID not in page.content()
    assert page.content().count("Patient ID") == 1

    assert "single-view" in read_column(page, 3)[0]
    assert read_column(page, 3)[1] == ""
    assert find_entry(page, "patient 2").text_content().count(LONG_REASON) == 1
    expect(find_entry(page, "patient 2").locator("h3")).to_contain_text("two-chamber")
    page.get_by_role("button", name="Study").click()
    assert read_titles(page)[:4] == ["patient 1, Rest", "patient 2", "patient 3", "stroke_01"]


def test_a_study_of_two_clips_that_were_given_as_a_pair_shows_both(open_report, page, phantoms):
    rows = [replace(make_row(phantoms["pair"]), study=StudyLabel("key", "patient 4"))]
    open_report(rows, build_study_results(rows))
    assert read_titles(page) == ["patient 4"]
    assert "biplane" in read_column(page, 3)[0]
    expect(page.locator(".view h3")).to_contain_text(["four-chamber EF", "two-chamber EF"])
    assert page.locator("main img").count() == 2
    assert "no other usable" not in page.content()


def test_the_command_lists_a_study_and_names_its_patient_only_on_request(page, sample, tmp_path):
    header = pacs.make_patient_header(1)
    for name, frames in (("IM1", sample.frames), ("IM2", sample.frames[:4] * 0)):
        pacs.write_jpeg_cine(tmp_path / "in" / "case 1" / name, frames, header)
    for options in ([], ["--identify"]):
        run_lvef("analyze", tmp_path / "in" / "case 1", "--out", tmp_path / "out", "--workers", 1, *options)
        page.goto((tmp_path / "out" / "report.html").as_uri())
        (study,) = read_csv_rows(tmp_path / "out" / "studies.csv")
        displayed_ef = float(read_column(page, 3)[0].partition("%")[0])
        assert read_titles(page) == ["case 1"]
        assert displayed_ef == pytest.approx(float(study["ef_percent"]), abs=0.0501)
        expect(page.get_by_text("1 other clip: 1 withheld")).to_be_visible()
        assert [text in page.content() for text in (header["PatientID"], "2019-03-01")] == [bool(options)] * 2
        assert header["StudyInstanceUID"] not in page.content()
        assert "Placeholder" not in page.content()


def test_indexed_volumes_grades_and_the_other_methods_ef_are_shown_where_known(open_report, page, phantoms):
    values = {"bsa_m2": 1.6, "edv_ml": 120, "edv_index_ml_m2": 75, "esv_ml": 58.8, "esv_index_ml_m2": 36.75}
    values |= {"ef_percent": 51, "ef_grade": "mildly abnormal", "size_grade": "moderately dilated"}
    open_report([make_row(phantoms["four"], simpson_ef_percent=49.52, **values), make_row(phantoms["two"])])
    assert re.fullmatch(r"51.0% mildly abnormal single-view area-length.*Simpson EF 49.5%", read_column(page, 3)[0])
    assert re.fullmatch(r"120 ml 75 ml/m² . moderately dilated", read_column(page, 4)[0])
    assert read_column(page, 5)[0] == "59 ml 37 ml/m²"
    assert "BSA 1.60 m²" in read_column(page, 1)[0]
    assert "preserved" in read_column(page, 3)[1]
    assert "m²" not in find_entry(page, "two").text_content()


def test_all_that_a_study_is_called_and_says_stays_text_without_directories(open_report, page, phantoms, tmp_path):
    messages = f"{MARKUP_NAME} is odd.", "/data/Testperson, Ann/a.dcm is odd."
    result = replace(phantoms["four"], record=phantoms["four"].record.with_identity(id=MARKUP_NAME))
    clip = make_row(result, findings=make_findings("ok", *messages, code=FindingCode.HEADER_MISMATCH))
    rejected_row = make_rejected_row(tmp_path / "rejected", messages[0], clip_id=f"{MARKUP_NAME}2")
    label, rows = StudyLabel("key", MARKUP_NAME, None, MARKUP_NAME, MARKUP_NAME, MARKUP_NAME), (clip, rejected_row)
    record = clip.record.with_measurement(findings=make_findings("review", *messages), method=MARKUP_NAME)
    open_report(
        rows,
        [
            StudyResult(
                label=label,
                relative_directory=MARKUP_NAME,
                rows=rows,
                record=record,
                selected_views=(SelectedView("a4c", clip),),
                selection_reasons=messages,
            )
        ],
    )
    page.get_by_label("Name").fill(f"{MARKUP_NAME}2")
    page.get_by_title("Enlarge").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP_NAME)
    assert read_titles(page) == [f"{MARKUP_NAME}, {MARKUP_NAME}"]
    assert page.locator("main img").count() == 1
    assert page.title() == "Ejection fractions"
    assert "Testperson" not in page.content()


def test_an_image_names_the_view_the_phase_and_the_frame_that_it_shows(open_report, page, phantoms):
    open_report([make_row(phantoms[name]) for name in ("pair", "excluded")])
    first_beat, second_beat, _ = phantoms["four"].record.measurement.beats
    for name, beat, count in (("pair", first_beat, 2), ("excluded", second_beat, 1)):
        expected = [f"End-diastole, frame {beat.ed_frame}", f"End-systole, frame {beat.es_frame}"]
        assert read_captions(find_entry(page, name)) == expected * count
    assert find_entry(page, "pair").locator("h3 > :first-child").all_text_contents() == [
        "Apical four-chamber",
        "Apical two-chamber",
    ]
    source = find_entry(page, "excluded").locator("img").get_attribute("src")
    image = cv2.imdecode(np.frombuffer(base64.b64decode(source.partition(",")[2]), np.uint8), cv2.IMREAD_GRAYSCALE)
    full, empty = ((half < 60).sum() for half in np.hsplit(image, 2))
    assert empty / full == pytest.approx((50 / 120) ** (2 / 3), abs=0.03)


@pytest.mark.parametrize("height", [200, PREVIEW_HEIGHT_PX], ids=["release 0.3.0", "current"])
def test_the_frames_of_a_withheld_clip_are_given_no_phase(open_report, page, phantoms, tmp_path, height):
    rows = []
    for name in ("frozen", "still"):
        directory = shutil.copytree(phantoms[name].directory, tmp_path / name)
        cv2.imwrite(
            str(directory / "preview.jpg"), cv2.resize(cv2.imread(str(directory / "preview.jpg")), (2 * height, height))
        )
        rows.append(make_row(StoredResult.from_directory(directory)))
    open_report(rows)
    assert read_column(page, 2) == ["withheld"] * 2
    assert read_captions(page) == [f"Frame {frame}, phase unknown" for frame in (0, 15, 0)]
    find_entry(page, "still").get_by_title("Enlarge").click()
    expect(page.locator("dialog img")).to_have_count(1)
    assert not re.search("diastole|systole", " ".join(page.locator("thead, .view, dialog").all_inner_texts()), re.I)


def test_an_image_is_enlarged_by_a_click_or_a_key_and_the_arrows_go_on(open_report, page, phantoms):
    open_report(
        [
            make_row(phantoms["four"]),
            make_row(phantoms["frozen"], "hidden", findings=()),
            make_row(phantoms["two"], "two more"),
        ]
    )
    dialog, thumbnails = page.get_by_role("dialog"), page.get_by_title("Enlarge")
    for width, height, min_height in ((1280, 720, 550), (360, 740, 300)):
        page.set_viewport_size({"width": width, "height": height})
        thumbnails.first.click()
        expect(dialog).to_contain_text(re.compile("four.*Apical four-chamber"))
        assert read_captions(dialog) == read_captions(find_entry(page, "four"))
        for box in (image.bounding_box() for image in dialog.locator("img").all()):
            assert box["height"] > min_height
            assert box["width"] / box["height"] == pytest.approx(150 / 160, abs=0.01)
            assert box["x"] >= 0
            assert box["x"] + box["width"] <= width
        dialog.get_by_role("button", name="Close").click()
        expect(dialog).to_be_hidden()

    page.get_by_label("Name").fill("o")
    thumbnails.first.focus()
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("four-chamber")
    page.keyboard.press("ArrowRight")
    expect(dialog).to_contain_text("two more")
    page.keyboard.press("Escape")
    expect(find_entry(page, "two more").get_by_title("Enlarge")).to_be_focused()


def test_a_beat_that_is_left_out_is_struck_through_and_hollow(open_report, page, phantoms):
    beats = phantoms["excluded"].record.measurement.beats
    open_report([make_row(phantoms["excluded"])])
    expect(page.locator(".beats li").first).to_have_text(re.compile(rf"ED {beats[0].ed_frame},.*left out: excluded"))
    expect(page.locator(".beats s")).to_have_css("text-decoration-line", "line-through")
    fills = page.locator("polyline ~ path").evaluate_all(
        "marks => marks.map(element => getComputedStyle(element).fill)"
    )
    assert [fill == "rgb(255, 255, 255)" for fill in fills] == [True] * 2 + [False] * 4
    assert page.locator(".band").count() == 2


@pytest.mark.parametrize(
    ("name", "labels", "per_frame", "volumes"),
    [
        ("four", ["Time (s)", "Volume (ml)"], 1 / 20, (120, 50)),
        ("bare", ["Frame", "% of largest"], 1, (100, 100 * 50 / 120)),
    ],
)
def test_the_curve_read_against_its_axes_gives_the_known_volumes(
    open_report, page, phantoms, name, labels, per_frame, volumes
):
    open_report([make_row(phantoms[name])])
    assert page.locator("svg > text").all_text_contents() == labels
    points = np.array([point.split(",") for point in page.get_attribute("polyline", "points").split()], float)

    def read_axis(axis, coordinates):
        ticks = page.locator(f"svg .{axis} text").all()
        assert len(ticks) >= 3
        scale = np.polyfit(*np.array([(tick.get_attribute(axis), tick.text_content()) for tick in ticks], float).T, 1)
        return np.polyval(scale, coordinates)

    assert read_axis("x", points[:, 0]) == pytest.approx(np.arange(len(points)) * per_frame, abs=per_frame / 10)
    curve = read_axis("y", points[:, 1])
    assert (curve.max(), curve.min()) == pytest.approx(volumes, rel=0.05)


@pytest.mark.parametrize(("pattern", "lines"), [(r"(?m)^(30,[^,]*),.*$", 2), (r"(?m)^(3),.*$", 0)])
def test_the_curve_stops_at_a_frame_without_an_outline_and_a_damaged_one_is_left_out(
    open_report, page, phantoms, tmp_path, pattern, lines
):
    path = shutil.copytree(phantoms["four"].directory, tmp_path / "four") / "curve.csv"
    path.write_text(
        re.sub(pattern, r"\1,,,,,,," if lines else "words,1,1", path.read_text(encoding="utf-8")), encoding="utf-8"
    )
    open_report([make_row(StoredResult.from_directory(path.parent))])
    assert page.locator("polyline").count() == lines
    assert page.locator(".beats li").count() == 3


def test_each_status_is_counted_and_explained(open_report, page, cohort):
    open_report(*cohort)
    assert page.locator("dt").all_inner_texts() == ["2 review", "2 withheld", "0 error", "2 ok"]
    descriptions = page.locator("dd").all_inner_texts()
    for text, description in zip(
        ("reason to doubt", "no EF", "1 such clip", "nothing to doubt"), descriptions, strict=True
    ):
        assert text in description


def test_status_and_name_are_filtered_separately_and_pasted_spaces_do_no_harm(open_report, page, cohort):
    open_report(*cohort)
    status, name, all_titles = page.get_by_label("Status"), page.get_by_label("Name"), read_titles(page)
    status.select_option("ok")
    assert read_column(page, 2) == ["ok"] * 2
    name.fill("ok")
    assert read_titles(page) == []
    assert page.inner_text("output").startswith("0 of 6 shown")
    status.select_option("all")
    assert read_titles(page) == ["stroke_01"]
    for pasted, expected in (
        (" ", all_titles),
        ("\N{NO-BREAK SPACE}STROKE_01\N{ZERO WIDTH SPACE}\t ", ["stroke_01"]),
        ("jos\N{LATIN SMALL LETTER E WITH ACUTE}  7", all_titles[-1:]),
        ("review", []),
        ("id-0042", ["patient 1, Rest"]),
        ("IM_alone", ["patient 2"]),
    ):
        name.fill(pasted)
        assert read_titles(page) == expected


def test_the_filters_find_the_collapsed_clips_of_a_study(open_report, page, cohort):
    open_report(*cohort)
    collapsed_clips = page.locator(".rest [data-names]:visible")
    for label, text, expected in (
        ("Name", "im0031", "IM0031"),
        ("Name", "spare52", "IM_spare52"),
        ("Reason", "flow", "IM_flow"),
    ):
        page.get_by_label(label).fill(text)
        assert read_titles(page) == ["patient 1, Rest"]
        expect(collapsed_clips).to_contain_text([expected])
        expect(collapsed_clips).to_have_count(1)
        page.get_by_label(label).clear()
        expect(collapsed_clips).to_have_count(0)
    page.get_by_label("Status").select_option("error")
    expect(collapsed_clips).to_have_text(["IM_cut"])
    page.get_by_label("Status").select_option("withheld")
    assert "patient 1, Rest" not in read_titles(page)


def test_after_back_or_reload_the_filters_the_order_and_the_list_agree(open_report, page, cohort, tmp_path):
    open_report(*cohort)
    page.get_by_label("Status").select_option("review")
    page.get_by_label("Name").fill("stroke")
    page.get_by_role("button", name="Clip").dblclick()
    (tmp_path / "other.html").write_text("Another page")
    page.goto((tmp_path / "other.html").as_uri())
    for navigate in (page.go_back, page.reload):
        navigate()
        expect(page.get_by_label("Name")).to_have_value("stroke")
        expect(page.get_by_label("Status")).to_have_value("review")
        assert read_titles(page) == ["stroke_01"]
    page.get_by_label("Name").clear()
    page.get_by_label("Status").select_option("all")
    assert [title[0] for title in read_titles(page)[3:]] == ["s", "J", "a"]


def test_nothing_overflows_a_window_of_any_width(open_report, page, cohort):
    open_report(*cohort)
    page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
    # A row clips its overflow, so the lack of a scroll bar would prove nothing.
    overflow_script = """width => [...document.querySelectorAll("header *, main *")].filter(element => {
        const box = element.getBoundingClientRect();
        return box.left < 0 || box.right > width
            || (element.matches("th, td, p") && element.scrollWidth > element.clientWidth + 1);
    }).map(element => element.outerHTML.slice(0, 80))"""
    for width in (320, 360, 600, 810, 1024, 1920):
        page.set_viewport_size({"width": width, "height": 8000})
        expect(page.get_by_text(LONG_REASON)).to_be_visible()
        assert page.evaluate(overflow_script, width) == [], width
        assert page.get_by_text(LONG_REASON).bounding_box()["width"] > 270
        assert page.locator("svg").first.bounding_box()["width"] > 250


def test_images_and_curves_can_be_hidden_and_the_reasons_stay(open_report, page, cohort):
    open_report(*cohort)
    page.get_by_label("Hide pictures").check()
    expect(page.locator("img:visible, svg:visible")).to_have_count(0)
    expect(page.get_by_text("Only this clip has this reason.")).to_be_visible()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_portrait_paper_gets_every_reason_and_every_image(open_report, page, cohort, phantoms, tmp_path, paper):
    rows, studies = cohort
    # So many that the last lie far beyond what the window has loaded.
    rows = [
        *rows,
        *(
            make_row(phantoms["four"], f"more{index}", findings=make_findings("review", f"Reason {index} of more."))
            for index in range(14)
        ),
    ]
    open_report(rows, studies)
    text, image_count = "", 0
    for pdf_page in pypdfium2.PdfDocument(page.pdf(format=paper, display_header_footer=True)):
        width, height = pdf_page.get_size()
        assert width < height
        text += pdf_page.get_textpage().get_text_bounded(20, 0, width - 20, height)
        for image in pdf_page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
            left, bottom, right, top = image.get_bounds()
            assert 20 < left < right - 140 < width - 160
            assert 20 < bottom < top < height - 20
            image_count += 1
    text = "".join(text.split())
    for row in rows:
        assert all("".join(reason.split()) in text for reason in row.record.measurement.reasons), (
            row.record.measurement.reasons
        )
    assert "NoclipgivesanEF." in text
    assert all(f"IM{index:04}" in text for index in range(60))
    assert image_count == sum(row.record.has_masks for row in rows)
    assert "file:" not in text
    assert not page.locator("details[open]").count()


def test_of_thousands_of_rows_only_those_in_sight_are_laid_out(open_report, page, tmp_path):
    open_report([make_rejected_row(tmp_path / f"clip{index}", "No EF.") for index in range(2000)])
    page.get_by_role("button", name="Clip", exact=True).dblclick()
    expect(page.get_by_text("clip1999", exact=True).first).to_be_in_viewport()
    count_script = "cells => cells.filter(element => element.checkVisibility({contentVisibilityAuto: true})).length"
    assert 0 < page.locator("tbody th").evaluate_all(count_script) < 100


def test_memory_does_not_grow_with_the_embedded_images(phantoms, tmp_path):
    directory = shutil.copytree(phantoms["still"].directory, tmp_path / "still")
    (directory / "preview.jpg").write_bytes(bytes(100_000))
    rows = [make_row(StoredResult.from_directory(directory))] * 100
    write_report(path := tmp_path / "report.html", rows[:1])
    tracemalloc.start()
    try:
        write_report(path, rows)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < path.stat().st_size / 5


def test_an_image_that_may_not_be_redacted_is_not_embedded(phantoms, tmp_path):
    result = replace(phantoms["four"], record=phantoms["four"].record.with_bookkeeping(has_redacted_images=False))
    write_report(tmp_path / "report.html", [make_row(result)])
    assert "data:image" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_no_cell_of_the_table_is_a_formula(output_directory):
    texts = [row[name] for row in read_summary_rows(output_directory) for name in ("source", "folder", "id", "reasons")]
    assert any(MARKUP_NAME in text for text in texts)
    assert not any(text.startswith(tuple("=+-@")) for text in texts)


def test_the_report_shows_no_directory_above_the_input(tmp_path, sample):
    parent_directory = tmp_path / "Dr Placeholder's cases" / "Testperson, Ann"
    write_sample_copies(parent_directory, "clips/a.dcm")
    (parent_directory / "clips" / "list.csv").write_text("clip,masks\na.dcm,\ngone.dcm,\n../gone.avi,\n")
    write_sample_copies(parent_directory, "clips/b.dcm")
    run_lvef("analyze", parent_directory / "clips" / "list.csv", "--out", parent_directory / "out")
    run_lvef(
        "analyze",
        parent_directory / "clips" / "b.dcm",
        "--masks",
        parent_directory / "no masks" / "b.nrrd",
        "--out",
        parent_directory / "out",
    )
    text = (parent_directory / "out" / "report.html").read_text(encoding="utf-8")
    assert text.count("does not exist") == 3
    assert "gone.dcm does not exist" in text
    assert not any(word in text for word in ("Placeholder", "Testperson", tmp_path.name))


def test_a_foreign_report_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    write_report(tmp_path / "report.html", [])
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_burned_in_name_does_not_show_in_the_images(tmp_path, sample):
    frames = sample.frames // 2
    named = frames.copy()
    for frame in named:
        for position in ((70, 14), (10, 60), (95, 196)):
            cv2.putText(frame, "TESTPERSON ANN", position, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255)
    run_lvef(
        "analyze",
        file_variants.save_dicom_dataset(file_variants.make_cine_dataset(named), tmp_path / "named.dcm"),
        "--out",
        tmp_path,
    )
    image = cv2.imread(str(tmp_path / "named" / "preview.jpg"), cv2.IMREAD_GRAYSCALE)
    word = cv2.putText(np.zeros((14, 76), np.uint8), "TESTPERSON", (0, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 255)

    def compute_match_score(image):
        sizes = (cv2.resize(word, None, fx=scale, fy=scale) for scale in np.arange(0.8, 1.5, 0.02))
        return max(cv2.matchTemplate(image, row, cv2.TM_CCOEFF_NORMED).max() for row in sizes)

    assert compute_match_score(named[0][180:]) > 0.8
    assert compute_match_score(image) < 0.45
