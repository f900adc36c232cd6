import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

from LVEFEstimatorLib import Acquisition, Analysis, Clip, Extras, Overrides, analyze, read_clip, write_results
from LVEFEstimatorLib.core.findings import get_worst_status
from LVEFEstimatorLib.core.mask_sequence import MaskSequence
from LVEFEstimatorLib.core.provenance import Provenance
from LVEFEstimatorLib.core.structures import LV_CAVITY
from LVEFEstimatorLib.export.image_outputs import write_redacted_images
from LVEFEstimatorLib.measurement.ventricle import measure
from LVEFEstimatorLib.preprocessing.fan import fit_fan
from LVEFEstimatorLib.preprocessing.sector import find_sector
from support import file_variants
from support.burned_in_names import (
    BURNED_IN_NAME,
    CLIP_TRANSFORMS,
    FONTS,
    BurnedInTextClip,
    burn_in_text,
    compute_text_match_score,
    count_remaining_letters,
)
from support.commands import run_lvef

IMAGE_NAMES = ("image.nrrd", "image.seq.nrrd")
# Tissue alone reaches about 0.45.
LEGIBLE_SCORE = 0.55


@pytest.fixture(scope="module")
def clean_clip(sample, sample_analysis):
    """Ten frames of pydicom's sample, made as bright as most clips are, without the labels at the sector's corner."""
    frames = cv2.convertScaleAbs(sample.frames[::3].reshape(-1, 320), alpha=1.6).reshape(-1, 240, 320)
    frames[:, 100:, 284:] = 0
    return BurnedInTextClip(frames, np.zeros_like(frames), sample_analysis.masks[::3])


def analyze_imported_masks(masks):
    """Measure the masks as --masks does, with no model and so no sector."""
    acquisition = Acquisition()
    return Analysis(
        {LV_CAVITY: MaskSequence.from_array(masks)}, acquisition, Overrides(), Provenance(), measure(masks, acquisition)
    )


def read_red_channel(path):
    """The green outline has little red."""
    return cv2.imread(str(path))[:, :800, 2]


def assert_name_is_redacted(clip, analysis, directory, font=FONTS[0], size=15, with_overview=False):
    write_results(analysis, directory, clip.frames, Extras(images=True, picture=with_overview, preview=True))
    assert max(map(count_remaining_letters, clip.frames, clip.frames, clip.letters)) >= 8
    for name in ("preview.jpg", "overview.png")[: 1 + with_overview]:
        assert compute_text_match_score(read_red_channel(directory / name), font, size) < LEGIBLE_SCORE, name
    for name in IMAGE_NAMES:
        if (directory / name).exists():
            assert (
                max(map(count_remaining_letters, read_clip(directory / name).frames, clip.frames, clip.letters)) < 3
            ), name


def compute_preserved_fraction(clip, directory):
    """Return the fraction of the pixels of the cavity and its walls that the exported image preserves."""
    heart_mask = cv2.dilate(clip.masks.any(axis=0).view(np.uint8), np.ones((9, 9), np.uint8)) > 0
    return (read_clip(directory / IMAGE_NAMES[0]).frames == clip.frames)[:, heart_mask].mean()


@pytest.mark.parametrize("position", ["banner", "cavity"])
@pytest.mark.parametrize("kind", CLIP_TRANSFORMS)
def test_no_kind_of_clip_shows_its_name(clean_clip, model, tmp_path, kind, position):
    if kind == "H.264" and not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    clip = CLIP_TRANSFORMS[kind](
        burn_in_text(clean_clip.frames, clean_clip.masks, position, size=13, grey=255 if position == "banner" else 150)
    )
    analysis = analyze(Clip(clip.frames), model, pane={"split screen": "left", "quad screen": "top-left"}.get(kind))
    assert_name_is_redacted(clip, analysis, tmp_path, size=13, with_overview=kind in ("filmed", "two stills"))
    if "screen" not in kind and get_worst_status(analysis.provenance.findings) != "withheld":
        assert compute_preserved_fraction(clip, tmp_path) > (0.8 if position == "banner" else 0.4)


@pytest.mark.parametrize(
    ("position", "font", "size", "grey"),
    [
        ("light banner", "cmb10", 14, 255),
        ("apex", "STIXGeneralBolIta", 14, 200),
        ("apex", "cmtt10", 11, 255),
        ("valve", "STIXGeneral", 16, 170),
        ("cavity", "cmss10", 26, 255),
        ("cavity", "cmb10", 15, 76),  # The grey of pure red.
    ],
)
def test_no_text_style_shows_with_imported_masks(clean_clip, tmp_path, position, font, size, grey):
    clip = burn_in_text(clean_clip.frames, clean_clip.masks, position, font, size, grey)
    assert_name_is_redacted(clip, analyze_imported_masks(clip.masks), tmp_path, font, size)


def test_letters_too_large_for_the_network_are_found_in_a_smaller_copy(clean_clip, tmp_path):
    large = clean_clip.map_arrays(lambda array: array[:3].repeat(4, 1).repeat(4, 2))
    clip = burn_in_text(large.frames, large.masks, "cavity", size=90)
    assert_name_is_redacted(clip, analyze_imported_masks(clip.masks), tmp_path, size=18)


@pytest.mark.parametrize(
    ("position", "frame_range"), [("banner", slice(None)), ("cavity", slice(None)), ("apex", slice(2, 3))]
)
def test_no_frame_of_the_gif_shows_the_name(clean_clip, tmp_path, position, frame_range):
    clip = burn_in_text(clean_clip.frames[:4], clean_clip.masks[:4], position, size=13, frame_range=frame_range)
    write_results(analyze_imported_masks(clip.masks), tmp_path, clip.frames, Extras(gif=True))
    assert compute_text_match_score(clip.frames[2], FONTS[0], 13) > 0.7
    with Image.open(tmp_path / "overlay.gif") as gif:
        gif_frames = [np.asarray(page.convert("RGB"))[44:444:2, ::2, 0] for page in ImageSequence.Iterator(gif)]
    assert len(gif_frames) == 4
    assert (gif_frames[2] > 40).mean() > 0.2
    assert compute_text_match_score(np.vstack(gif_frames), FONTS[0], 13) < LEGIBLE_SCORE


def test_a_name_on_one_frame_is_redacted_and_distant_frames_are_unchanged(clean_clip, model, tmp_path):
    clip = burn_in_text(clean_clip.frames, clean_clip.masks, "cavity", frame_range=slice(1, 2))
    analysis = analyze(Clip(clip.frames), model)
    assert_name_is_redacted(clip, analysis, tmp_path)
    assert np.array_equal(
        read_clip(tmp_path / IMAGE_NAMES[0]).frames[-1][clip.masks[-1]], clean_clip.frames[-1][clip.masks[-1]]
    )


def test_text_that_changes_on_every_frame_is_redacted(clean_clip, model, tmp_path):
    clip = burn_in_text(
        clean_clip.frames,
        clean_clip.masks,
        "cavity",
        get_text=lambda frame: f"{BURNED_IN_NAME} {'10:42:07.350'[: frame + 1]}",
    )
    assert_name_is_redacted(clip, analyze(Clip(clip.frames), model), tmp_path)


@pytest.mark.parametrize(
    ("height", "row_step", "has_imported_masks"),
    [(16, 1, False), (16, 1, True), (28, 1, True), (16, -1, True)],
    ids=["segmented", "imported masks", "tall banner", "apex down"],
)
def test_the_fan_excludes_a_changing_banner_with_any_content(
    clean_clip, model, tmp_path, height, row_step, has_imported_masks
):
    clip = clean_clip.map_arrays(lambda array: np.pad(array[:, 40:], ((1, 0), (height, 0), (0, 0))))
    clip.frames[1:, :height] = cv2.resize(np.random.default_rng(0).integers(60, 200, (2, 20), np.uint8), (320, height))
    clip = clip.map_arrays(lambda array: array[:, ::row_step])
    analysis = analyze_imported_masks(clip.masks) if has_imported_masks else analyze(Clip(clip.frames), model)
    write_results(analysis, tmp_path, clip.frames, Extras(images=True))
    assert (read_clip(tmp_path / IMAGE_NAMES[0]).frames[:, ::row_step][:, :height] > 0).mean() < 0.2
    assert compute_preserved_fraction(clip, tmp_path) > 0.95


@pytest.mark.parametrize("name", ["A2CEX09.png", "RATEST02_A4C_DIA.png"])
def test_the_pericardium_below_dark_atria_is_no_banner(shared, name):
    frames = read_clip(shared / "cines" / "stills" / name).frames
    sector = find_sector(frames)
    assert fit_fan(frames[0], sector, np.zeros_like(sector), (1, 1)).mask[sector & (frames[0] > 100)].mean() > 0.95


def make_text_page(shape):
    page = np.full(shape, 30, np.uint8)
    for row in range(14, shape[0], 16):
        cv2.putText(
            page, f"{BURNED_IN_NAME} {BURNED_IN_NAME}", (4, row), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 240, 1, cv2.LINE_AA
        )
    return page


def test_an_outline_on_a_page_of_text_is_shown_alone_and_the_user_is_told(clean_clip, tmp_path):
    frames, analysis = make_text_page((240, 320))[None], analyze_imported_masks(clean_clip.masks[:1])
    messages = write_redacted_images(analysis, frames, Extras(images=True, preview=True), tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"preview.jpg", "labels.seq.nrrd"}
    assert len(messages) == 2
    assert "without the picture" in messages[0]
    assert "were not written" in messages[1]
    _, green, red = cv2.split(cv2.imread(str(tmp_path / "preview.jpg")).astype(np.int16))
    notice = np.s_[-36:]
    assert (green - red > 40).sum() > 300
    assert (red[notice] > 120).sum() > 100
    assert (red[: notice.start] > 150).sum() < 20


def test_a_screenshot_gives_no_image(tmp_path):
    cv2.imwrite(str(tmp_path / "worklist.png"), make_text_page((300, 400)))
    run_lvef("analyze", tmp_path / "worklist.png", "--out", tmp_path / "out", "--images", "--picture")
    (overview,) = (tmp_path / "out").rglob("overview.png")
    assert not list((tmp_path / "out").rglob("image*.nrrd"))
    frames = read_red_channel(overview)[40:285, :660]  # Without the notice and the chart.
    assert (abs(np.diff(frames.astype(int))) > 60).mean() < 0.02


def test_a_title_page_is_blanked_and_the_frames_after_it_are_preserved(clean_clip, model, tmp_path):
    clip = clean_clip.map_arrays(np.copy)
    clip.frames[0] = make_text_page((240, 320))
    messages = write_redacted_images(analyze(Clip(clip.frames), model), clip.frames, Extras(images=True), tmp_path)
    assert not read_clip(tmp_path / IMAGE_NAMES[0]).frames[0].any()
    assert compute_preserved_fraction(clip, tmp_path) > 0.89
    assert "nothing is shown of frame 0," in messages[-1]


def test_masks_in_either_pane_of_a_split_screen_select_that_pane(clean_clip, tmp_path):
    right = CLIP_TRANSFORMS["split screen"](clean_clip)
    for index, clip in enumerate((right, replace(right, masks=np.roll(right.masks, 320, axis=2)))):
        directory = tmp_path / str(index)
        write_results(analyze_imported_masks(clip.masks), directory, clip.frames, Extras(images=True))
        assert compute_preserved_fraction(clip, directory) > 0.99


def test_a_clean_clip_keeps_its_tissue_and_its_ventricle_fills_the_preview(clean_clip, model, tmp_path):
    analysis = analyze(Clip(clean_clip.frames), model)
    assert write_redacted_images(analysis, clean_clip.frames, Extras(images=True, preview=True), tmp_path) == []
    assert compute_preserved_fraction(clean_clip, tmp_path) > 0.99
    _, green, red = cv2.split(cv2.imread(str(tmp_path / "preview.jpg")).astype(np.int16))
    assert (green - red > 40).any(axis=1).mean() > 0.6
    assert (red > 40).mean() > 0.2


def test_the_command_redacts_a_coloured_name(clean_clip, tmp_path):
    clip = burn_in_text(clean_clip.frames, clean_clip.masks, "cavity", grey=230)
    yellow = np.stack([clip.frames, clip.frames, clean_clip.frames], axis=-1)
    path = file_variants.save_dicom_dataset(file_variants.make_cine_dataset(yellow, "RGB"), tmp_path / "yellow.dcm")
    run_lvef("analyze", path, "--out", tmp_path / "out", "--picture")
    assert compute_text_match_score(read_clip(path).frames[0], FONTS[0], 15) > 0.8
    for name in ("preview.jpg", "overview.png"):
        (image_path,) = (tmp_path / "out").rglob(name)
        assert compute_text_match_score(read_red_channel(image_path), FONTS[0], 15) < LEGIBLE_SCORE


@pytest.mark.parametrize("name", ["apical/acuson_a4c", "hard/acuson_zoomed_rest_a4c.dcm", "loops/NORM1.avi"])
def test_real_clips_of_scanners_that_the_network_never_saw_keep_their_tissue(shared, model, tmp_path, name):
    frames = read_clip(shared / "cines" / name).frames[:20]
    analysis = analyze(Clip(frames), model)
    write_redacted_images(analysis, frames, Extras(images=True), tmp_path)
    assert compute_preserved_fraction(BurnedInTextClip(frames, frames, analysis.masks), tmp_path) > 0.98
