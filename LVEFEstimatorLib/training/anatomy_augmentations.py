"""Augment a traced pair with a random shape or artefact that the data may lack."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from ..datasets import artefact_augmentations as artefacts
from ..datasets import shape_augmentations as shapes
from ..utils.arrays import GreyArray
from .examples import ExamplePair, TrainingExample
from .outflow_tract import with_outflow_tract


def augment_pair(pair: ExamplePair, random: Generator) -> ExamplePair:
    has_effusion = random.random() < 0.12
    if has_effusion and random.random() < 0.7:
        # Fluid between the probe and the apex needs room.
        phase_warps = (shapes.make_small_ventricle_warps(random.uniform(0.55, 0.85)),) * 2
    elif pair[0].view != "2CH" and random.random() < 0.24:
        phase_warps = (shapes.make_large_right_ventricle_warps(random.uniform(1.3, 2.3)),) * 2
    else:
        phase_warps = _sample_left_ventricle_warps(random)
    ed, es = (
        TrainingExample(*shapes.apply_warps(old.image, old.labels, old.sector, warps), old.view) if warps else old
        for old, warps in zip(pair, phase_warps, strict=True)
    )
    if has_effusion:
        ed, es = (replace(example, sector=example.sector | pair[0].sector) for example in (ed, es))
    elif random.random() < 0.14:
        seed = random.integers(2**32)
        ed, es = (with_outflow_tract(example, np.random.default_rng(seed)) for example in (ed, es))
    for paint in _sample_artefacts(has_effusion, random):
        ed, es = (replace(example, image=paint(example.image, example.labels) * example.sector) for example in (ed, es))
    return ed, es


def _sample_left_ventricle_warps(random: Generator) -> tuple[list[shapes.RadialWarp], list[shapes.RadialWarp]]:
    """Return the warps of end-diastole and end-systole. A dilated heart contracts less, and a hypertrophic one more."""
    choice, es_factor = random.random(), random.uniform(1, 1.25)
    if choice < 0.18:
        widening = random.uniform(1.1, 1.65)
        return shapes.make_globular_warps(widening), shapes.make_globular_warps(widening * es_factor)
    if choice < 0.26:
        bulge, angle = random.uniform(1.15, 1.6), random.normal(0, 50)
        return shapes.make_aneurysm_warps(bulge, angle), shapes.make_aneurysm_warps(bulge * es_factor, angle)
    if choice < 0.36:
        scale, side = random.uniform(0.62, 0.95), random.uniform(-0.2, 0.6)
        return shapes.make_hypertrophy_warps(scale, side), shapes.make_hypertrophy_warps(scale / es_factor, side)
    if choice < 0.4:
        scale = random.uniform(0.65, 0.9)
        return shapes.make_small_ventricle_warps(scale), shapes.make_small_ventricle_warps(scale / es_factor**0.5)
    return [], []


def _sample_artefacts(has_effusion: bool, random: Generator) -> list[Callable[[GreyArray, GreyArray], GreyArray]]:
    painters: list[Callable[[GreyArray, GreyArray], GreyArray]] = []
    uniform = random.uniform
    if has_effusion:
        painters.append(partial(artefacts.with_effusion, thickness=uniform(0.25, 1.5), random=random))
    if random.random() < 0.03:
        tissue_gain, fading = uniform(0.2, 0.6), uniform(0, 0.7)
        painters.append(partial(artefacts.with_contrast, gain=tissue_gain, fading=fading, random=random))
    if random.random() < 0.15:
        across = float(np.copysign(uniform(0.3, 0.9), random.random() - 0.25))
        gain, along = uniform(0.1, 0.6), uniform(-0.9, 0.3)
        painters.append(partial(artefacts.with_dropout, gain=gain, across=across, along=along))
    if random.random() < 0.2:
        strength, depth = uniform(0.2, 0.75), uniform(-0.8, 0.6)
        painters.append(partial(artefacts.with_haze, strength=strength, depth=depth, random=random))
    return painters
