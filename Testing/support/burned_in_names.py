"""Clips with a burned-in name, the transforms that users' clips undergo, and measures of what remains legible."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from LVEFEstimatorLib import read_clip

BURNED_IN_NAME = "Marlow, HESTER 8203915"
# They come with Matplotlib, and the network that detects text was trained on none of them.
FONTS = ("cmss10", "cmtt10", "cmb10", "STIXGeneral", "STIXGeneralBolIta")
TEXT_POSITIONS = ("banner", "light banner", "apex", "cavity", "valve")
# In grey levels, between a letter and what it covers.
_MIN_VISIBLE_CONTRAST = 25


@dataclass(frozen=True)
class BurnedInTextClip:
    frames: np.ndarray
    letters: np.ndarray
    """For each frame, the label of each letter where its ink is visible, and otherwise 0."""
    masks: np.ndarray

    def map_arrays(self, transform):
        return BurnedInTextClip(
            *(np.ascontiguousarray(transform(array)) for array in (self.frames, self.letters, self.masks))
        )

    def with_frames(self, frames):
        return BurnedInTextClip(np.clip(frames, 0, 255).astype(np.uint8), self.letters, self.masks)


def burn_in_text(
    frames,
    masks,
    position,
    font=FONTS[0],
    size=15,
    grey=255,
    frame_range=slice(None),
    get_text=lambda frame: BURNED_IN_NAME,
):
    """Draw the name across the ventricle, or in a banner that touches the sector's tip, on `frame_range`."""
    left, top, width, height = cv2.boundingRect(masks.any(axis=0).view(np.uint8))
    row = top + height * {"apex": -0.03, "cavity": 0.45, "valve": 1}.get(position, 0)
    if "banner" in position:
        tip = max(0, top - height // 6)
        frames, masks = (np.pad(array[:, tip:], ((0, 0), (size + 8, 0), (0, 0))) for array in (frames, masks))
        frames[:, : size + 8], row = 60 if position == "banner" else 215, size / 2 + 4
        grey = grey if position == "banner" else 255 - grey
    frames, letters, rendered = frames.copy(), np.zeros_like(frames), {}
    for frame in range(len(frames))[frame_range]:
        if (text := get_text(frame)) not in rendered:
            rendered[text] = _render_text(text, _load_font(font, size), (left + width / 2, row), frames.shape[1:])
        ink, letter_labels = rendered[text]
        change = ink / 255 * (float(grey) - frames[frame])
        frames[frame], letters[frame] = (
            (frames[frame] + change).round(),
            letter_labels * (abs(change) > _MIN_VISIBLE_CONTRAST),
        )
    return BurnedInTextClip(frames, letters, masks)


def _load_font(font, size):
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf"), size)


def _render_text(text, typeface, centre, shape):
    canvas, letter_labels = Image.new("L", shape[::-1]), np.zeros(shape, np.uint8)
    start = centre[0] - typeface.getlength(text) / 2
    ImageDraw.Draw(canvas).text((round(start), round(centre[1])), text, 255, typeface, "lm")
    for index, letter in enumerate(text):
        letter_labels[:, max(0, round(start + typeface.getlength(text[:index]))) :] = (index + 1) * letter.isalnum()
    return np.array(canvas), letter_labels


def count_remaining_letters(image, frame, letters):
    """Count the letters that keep most of their ink. Black ink in a blacked-out area does not count."""
    is_unchanged = (image == frame) & (cv2.blur(image, (3, 3)) > 0)
    ink_counts, remaining_counts = (
        np.bincount(letter_labels, minlength=256)[1:] for letter_labels in (letters[letters > 0], letters[is_unchanged])
    )
    return int(((remaining_counts > ink_counts / 2) & (ink_counts >= 6)).sum())


def compute_text_match_score(image, font, size):
    """Return the best correlation of any part of `image` with the name's middle word, at any zoom, light or dark."""

    def apply_high_pass(image):
        return image.astype(np.float32) - cv2.GaussianBlur(image, (0, 0), 3)

    word, _ = _render_text("HESTER", _load_font(font, size), (3 * size, size), (2 * size, 6 * size))
    left, top, width, height = cv2.boundingRect(word)
    word, searched, best = word[top - 2 : top + height + 2, left : left + width], apply_high_pass(image), 0
    # A little noise, since a match with a uniform area is undefined.
    searched += np.random.default_rng(0).normal(0, 2, searched.shape)
    for zoom in 1.04 ** np.arange(-8, 36):
        pattern = apply_high_pass(cv2.resize(word, None, fx=zoom, fy=zoom))
        if pattern.shape[1] <= image.shape[1]:
            best = max(best, abs(cv2.matchTemplate(searched, pattern, cv2.TM_CCOEFF_NORMED)).max())
    return best


def prepend_black_frame(clip):
    return clip.map_arrays(lambda array: np.concatenate([np.zeros_like(array[:1]), array]))


def apply_fade_in(clip):
    return clip.with_frames(clip.frames * np.minimum(np.arange(1, len(clip.frames) + 1) / 8, 1)[:, None, None])


def simulate_video_capture(clip):
    rng = np.random.default_rng(1)
    drift = np.cumsum(rng.normal(0, 0.7, (len(clip.frames), 3)), axis=0)

    def shake_frames(array):
        method = cv2.INTER_LINEAR if array is clip.frames else cv2.INTER_NEAREST
        transforms = (
            cv2.getRotationMatrix2D((0, 0), 1.5 + z / 8, 1) + np.outer((x, y), (0, 0, 1)) for x, y, z in drift
        )
        warped = (
            cv2.warpAffine(image.view(np.uint8), transform, image.shape[::-1], flags=method)
            for image, transform in zip(array, transforms, strict=True)
        )
        return np.array(list(warped), array.dtype)

    clip = clip.map_arrays(shake_frames)
    return clip.with_frames(0.9 * clip.frames + rng.normal(18, 4, clip.frames.shape))


def apply_video_compression(clip):
    clip = clip.map_arrays(lambda array: array[:, : array.shape[1] // 2 * 2, : array.shape[2] // 2 * 2])
    _, rows, columns = clip.frames.shape
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "clip.mp4")
        command = f"ffmpeg -v error -f rawvideo -pix_fmt gray -s {columns}x{rows} -i - -crf 30 -g 6 -pix_fmt yuv420p"
        subprocess.run([*command.split(), "-threads", "1", path], input=clip.frames.tobytes(), check=True)
        return clip.with_frames(read_clip(path).frames)


def _find_end_frames(clip):
    areas = clip.masks.sum(axis=(1, 2))
    return [areas.argmax(), areas.argmin()]


def _zoom_to_ventricle(clip):
    left, top, width, height = cv2.boundingRect(clip.masks.any(axis=0).view(np.uint8))
    rows, columns = (
        slice(max(0, start - height // 3), start + side + height // 3) for start, side in ((top, height), (left, width))
    )
    return clip.map_arrays(lambda array: array[:, rows, columns])


def _flip_apex_down(clip):
    """The rows of the name are flipped back, since a scanner flips the image and not its text."""
    flipped = clip.map_arrays(lambda array: array[:, ::-1])
    rows = np.flatnonzero(flipped.letters.any(axis=(0, 2)))
    line = np.s_[:, max(0, rows[0] - 1) : rows[-1] + 2]
    for array in (flipped.frames, flipped.letters):
        array[line] = array[line][:, ::-1]
    return flipped


def _tile_panes(clip, rows):
    tiled = clip.map_arrays(lambda array: np.tile(array, (1, rows, 2)))
    tiled.masks[:, :, : clip.masks.shape[2]] = tiled.masks[:, clip.masks.shape[1] :] = False
    return tiled


CLIP_TRANSFORMS = {
    "plain": lambda clip: clip,
    "black first frame": prepend_black_frame,
    "fade-in": apply_fade_in,
    "filmed": simulate_video_capture,
    "H.264": apply_video_compression,
    "one still": lambda clip: clip.map_arrays(lambda array: array[_find_end_frames(clip)[:1]]),
    "two stills": lambda clip: clip.map_arrays(lambda array: array[_find_end_frames(clip)]),
    "frozen": lambda clip: clip.map_arrays(lambda array: array[_find_end_frames(clip)[:1] * 6]),
    "apex down": _flip_apex_down,
    "zoomed": _zoom_to_ventricle,
    "split screen": lambda clip: _tile_panes(clip, 1),
    "quad screen": lambda clip: _tile_panes(clip, 2),
}
