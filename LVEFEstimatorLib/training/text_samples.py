"""Patches of text-free echocardiograms with synthetic text, and the masks of that text."""

import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from ..datasets.artefact_augmentations import compress_as_jpeg, to_grey
from ..utils.arrays import Array, FloatArray, GreyArray

PATCH_SIZE_PX = 112
_ALPHABETS = (string.ascii_uppercase, string.ascii_lowercase, string.digits, string.ascii_uppercase + string.digits)
# In grey levels. The loss ignores letters whose contrast with the background is lower.
_MIN_TEXT_CONTRAST = 14


def render_text_line(fonts: Sequence[Path], random: Generator) -> GreyArray:
    """Render a few random words, cropped to their bounding box."""
    words = []
    for _ in range(random.integers(1, 4)):
        letters = list(_ALPHABETS[random.choice(4, p=(0.45, 0.3, 0.17, 0.08))])
        word = "".join(random.choice(letters, random.integers(2, 9)))
        words.append(word.capitalize() if word.islower() and random.random() < 0.7 else word)
    text = str(random.choice([" ", " ", " ", ", ", "^", "/", ":", "-", "."])).join(words)
    size = round(_sample_log_uniform(random, 8, 40))
    # Old scanners have bitmap fonts, which an export may have enlarged.
    zoom = 2 if size > 18 and random.random() < 0.15 else 1
    canvas = Image.new("L", (size * (len(text) + 2), 2 * size))
    draw = ImageDraw.Draw(canvas)
    draw.fontmode = "1" if size > 9 and (zoom > 1 or random.random() < 0.25) else "L"
    if random.random() < 0.15:
        face, weight = int(random.integers(4)), 1 + int(size > 16 and random.random() < 0.5)
        ink: Array = cv2.putText(np.array(canvas), text, (2, size), face, size / zoom / 30, 255, weight, cv2.LINE_AA)
    else:
        draw.text((2, 2), text, 255, ImageFont.truetype(choose_random_item(fonts, random), size // zoom))
        ink = np.array(canvas)
    x_scale = zoom * random.uniform(0.7, 1.25) if random.random() < 0.3 else zoom
    ink = cv2.resize(ink, None, fx=x_scale, fy=zoom, interpolation=cv2.INTER_NEAREST if zoom > 1 else cv2.INTER_LINEAR)
    left, top, width, height = cv2.boundingRect(ink)
    line = np.array(ink[top : top + height, left : left + width], np.uint8)
    return line if height > 4 else render_text_line(fonts, random)


def make_text_example(image: GreyArray, lines: Sequence[GreyArray], random: Generator) -> tuple[Array, Array, Array]:
    """Return a patch of `image`, the mask of its text lines, and each pixel's loss weight."""
    patch = _sample_tissue_patch(image, random)
    _add_graphics(patch, random)
    boxes, pixel_weights = np.zeros_like(patch), np.ones_like(patch)
    for _ in range(random.choice(4, p=(0.35, 0.35, 0.2, 0.1))):
        _add_text_line(patch, boxes, pixel_weights, choose_random_item(lines, random), random)
    if random.random() < 0.04:
        patch, boxes, pixel_weights = (np.ascontiguousarray(np.rot90(layer)) for layer in (patch, boxes, pixel_weights))
    return _degrade_patch(patch, random), boxes, pixel_weights


def choose_random_item[Item](items: Sequence[Item], random: Generator) -> Item:
    return items[int(random.integers(len(items)))]


def _sample_tissue_patch(image: GreyArray, random: Generator) -> FloatArray:
    zoom = _sample_log_uniform(random, 110, 800) / image.shape[0]
    side = min(round(PATCH_SIZE_PX / zoom), *image.shape)
    top, left = (round(random.beta(2, 2) * (length - side)) for length in image.shape)
    method = int(random.choice([cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST]))
    crop = image[top : top + side, left : left + side][:: random.choice([1, 1, 1, -1]), :: random.choice([1, -1])]
    patch = cv2.resize(crop, (PATCH_SIZE_PX, PATCH_SIZE_PX), interpolation=method).astype(np.float32) / 255
    if random.random() < 0.25:
        # Other scanners' speckle is coarser and harder than that of the training images.
        grain = random.standard_normal((random.integers(25, 100), random.integers(14, 60)), np.float32)
        patch *= 1 + random.uniform(0.1, 0.4) * cv2.resize(grain, patch.shape, interpolation=cv2.INTER_CUBIC)
    if random.random() < 0.25:
        patch += random.uniform(0.3, 1.5) * (patch - cv2.GaussianBlur(patch, (0, 0), random.uniform(1, 3)))
    patch = patch.clip(0, 1) ** _sample_log_uniform(random, 0.6, 1.8)
    if random.random() < 0.4:
        patch /= max(float(patch.max()), 0.2)
    return (255 * random.uniform(0.65, 1.3) * patch).clip(0, 255)


def _add_graphics(patch: FloatArray, random: Generator) -> None:
    """Draw an overlay that is not text: a banner, an ECG, a scale or the edge of a colour box."""
    grey, start = random.uniform(90, 255), random.integers(PATCH_SIZE_PX, size=2)
    end = random.integers(-PATCH_SIZE_PX, 2 * PATCH_SIZE_PX, 2)
    kind = random.integers(16)
    if kind < 2:
        patch[start[0] : start[0] + random.integers(10, 90)] = random.choice([0, random.uniform(0, 255)])
    elif kind == 2:
        cv2.line(patch, start.tolist(), end.tolist(), grey, int(random.integers(1, 3)))
    elif kind == 3:
        for dot in np.linspace(start, end, random.integers(5, 25)).astype(int):
            cv2.circle(patch, dot.tolist(), int(start[0] % 3), grey, -1)
    elif kind == 4:
        columns = np.arange(PATCH_SIZE_PX)
        centres = end % PATCH_SIZE_PX
        waves = (random.normal(0, 12) * np.exp(-(((columns - x) / random.uniform(1, 7)) ** 2)) for x in centres)
        cv2.polylines(patch, [np.column_stack([columns, start[1] + sum(waves)]).astype(np.int32)], False, grey)


def _add_text_line(patch: Array, boxes: Array, pixel_weights: Array, line: GreyArray, random: Generator) -> None:
    height, width = line.shape
    degrees = random.normal(0, 8 if random.random() < 0.15 else 0.01)
    transform = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    shift = random.uniform(0, PATCH_SIZE_PX, 2) - (width * random.uniform(0.2, 0.8), height / 2)
    transform[:, 2] += shift if random.random() < 0.4 else shift.round()
    layers = line, np.full_like(line, 255)
    ink, box = (cv2.warpAffine(layer / np.float32(255), transform, patch.shape) for layer in layers)
    style = random.random()
    if style < 0.08:
        patch += _dilate_image(box, 5) * random.choice([0.5, 1, 1]) * (random.uniform(0, 255) - patch)
    elif style < 0.16:
        patch *= 1 - _dilate_image(ink, 3)
    grey = random.choice([255, random.uniform(150, 255), random.uniform(60, 200), random.uniform(0, 110)])
    change = ink * (grey - patch) * (random.uniform(0.3, 1) if random.random() < 0.2 else 1)
    patch += change
    visible = _dilate_image((abs(change) > _MIN_TEXT_CONTRAST).astype(np.float32), 9)
    pixel_weights[(box > 0) & (visible == 0)] = 0
    np.maximum(boxes, _dilate_image(box, 3), out=boxes)


def _degrade_patch(patch: Array, random: Generator) -> GreyArray:
    if random.random() < 0.35:
        patch = cv2.GaussianBlur(patch, (0, 0), random.uniform(0.4, 1.1))
    if random.random() < 0.3:
        patch = patch * random.uniform(0.45, 1) + random.uniform(0, 30)
    if random.random() < 0.25:
        patch = patch + random.uniform(1, 7) * random.standard_normal(patch.shape, np.float32)
    return compress_as_jpeg(to_grey(patch), int(random.integers(20, 90))) if random.random() < 0.35 else to_grey(patch)


def _dilate_image(image: Array, side: int) -> Array:
    return cv2.dilate(image, np.ones((side, side), np.uint8))


def _sample_log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
