"""A quad screen made from the sample."""

import numpy as np

from support.file_variants import make_cine_dataset, make_ultrasound_region, save_dicom_dataset


def make_pane_clips(sample):
    """Return the sample's sector four times: beating, frozen, mirrored, and slowly filling."""
    frames = sample.frames[:, 18:210, 50:270]
    return frames, frames[[5] * len(frames)], frames[:, :, ::-1], frames[np.arange(len(frames)) // 3 + 4]


def tile_quad_screen(pane_clips):
    return np.block([[pane_clips[0], pane_clips[1]], [pane_clips[2], pane_clips[3]]])


def write_quad_with_regions(pane_clips, path):
    """The second row is at twice the depth."""
    _, rows, columns = pane_clips[0].shape
    regions = []
    for top, left in np.ndindex(2, 2):
        region = make_ultrasound_region((1, rows * (top + 1), columns * (left + 1)), (0.06 * (top + 1),) * 2)
        regions.append(region)
        region.RegionLocationMinX0, region.RegionLocationMinY0 = left * columns, top * rows
    return save_dicom_dataset(
        make_cine_dataset(tile_quad_screen(pane_clips), SequenceOfUltrasoundRegions=regions), path
    )
