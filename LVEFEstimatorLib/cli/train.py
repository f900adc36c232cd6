"""Train a model, or fine-tune one. The same command again goes on from the last finished epoch."""

import re
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ..inference.model_card import ModelCard, read_model_card
from ..training.training_config import ModelKind, TrainingConfig, TrainingPlan
from ..utils.errors import InputError, import_optional
from .options import add_allow_download_option, add_data_option

_HYPERPARAMETER_OPTIONS = {
    "epochs": (int, "passes over the data for the network that sees the whole view"),
    "input_size": (int, "that network's input, in pixels"),
    "close_up_epochs": (int, "passes over the data for the close-up's network"),
    "close_up_size": (int, "that network's input"),
    "pairs_per_batch": (int, "pairs of end-diastole and end-systole in a batch"),
    "learning_rate": (float, "at its peak"),
    "frozen_stages": (int, "with --from: how many of the encoder's first stages keep their weights, to save time"),
    "seed": (int, "for the weights, the order and the augmentation"),
}
_MODEL_KINDS: dict[str, ModelKind] = {"default": "close-up", "paper": "whole-view", "visual": "estimator"}
# The bundled models were first trained with these values.
_DEFAULT_EPOCHS = {"default": 180, "paper": 20, "visual": 40}
_DEFAULT_INPUT_SIZES_PX = {"default": 192, "paper": 112, "visual": 112}
_ROI_EPOCHS, _ROI_INPUT_SIZE_PX, _SLIM_INPUT_SIZE_PX = 80, 160, 128
_FINE_TUNING_EPOCHS, _FINE_TUNING_LEARNING_RATE = 24, 1e-3


def add_arguments(parser: ArgumentParser) -> None:
    add_data_option(parser, required=True)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="for the checkpoints, model and card")
    parser.add_argument("--name", default="model", help="the model's name (default: model)")
    parser.add_argument(
        "--network", choices=_MODEL_KINDS, help="which bundled model's networks to train (default: default)"
    )
    parser.add_argument("--from", dest="start", metavar="MODEL", help="fine-tune this model, bundled or your own")
    parser.add_argument("--masktrack", action="store_true", help="give the network the previous frame's mask")
    parser.add_argument("--slim", action="store_true", help="with --from: teach a faster network to outline as it does")
    parser.add_argument("--views", type=Path, metavar="DIR", help="also learn from untraced clips in DIR/SOURCE/VIEW")
    settings = parser.add_argument_group("settings", "each bundled model's card has its own")
    for name, (value_type, help_text) in _HYPERPARAMETER_OPTIONS.items():
        settings.add_argument(_format_option_flag(name), type=value_type, metavar="N", help=help_text)
    parser.add_argument("--no-pretrained", action="store_true", help="start without ImageNet weights, and offline")
    add_allow_download_option(parser)


def run(options: Namespace) -> int:
    from .terminal import ensure_vgg16, print_lines

    if not re.fullmatch(r"\w[\w .+-]*", options.name):
        raise InputError("The model's name may hold letters, digits, spaces and . + - _, since it names its files.")
    plan = make_training_plan(options)
    for module in ("torch", "onnxscript", "safetensors", "huggingface_hub"):
        import_optional(module, "train")
    if plan.kind == "estimator":
        ensure_vgg16(options.allow_download)
    from ..datasets.detection import open_data_set
    from ..training.run import train_model

    data = open_data_set(options.data)
    try:
        path = train_model(data, options.out, options.name, plan)
    finally:
        print_lines(*data.notes)
    print_lines(f"The model is {path.with_suffix('.onnx')}, and its scores are on its card, {path.name}.")
    return 0


def make_training_plan(options: Namespace) -> TrainingPlan:
    initial_card = read_model_card(options.start) if options.start else None
    network_type = _resolve_network_type(options, initial_card)
    segmenter = initial_card.get_network("segmenter") if initial_card else None

    def get_option[Number: (int, float)](name: str, default: Number) -> Number:
        return default if (value := getattr(options, name)) is None else value

    base_config = TrainingConfig(
        epochs=0,
        input_size=initial_card.get_network("localizer").input_size
        if initial_card
        else _DEFAULT_INPUT_SIZES_PX["default"],
        pairs_per_batch=get_option("pairs_per_batch", TrainingConfig.pairs_per_batch),
        learning_rate=get_option(
            "learning_rate", _FINE_TUNING_LEARNING_RATE if initial_card else TrainingConfig.learning_rate
        ),
        seed=get_option("seed", TrainingConfig.seed),
        pretrained=not options.no_pretrained,
        start_sha256=initial_card.sha256 if initial_card else None,
        frozen_stages=get_option("frozen_stages", TrainingConfig.frozen_stages),
    )
    tracking = options.masktrack or bool(segmenter and segmenter.tracking)
    epochs = get_option("epochs", _FINE_TUNING_EPOCHS if initial_card else _DEFAULT_EPOCHS[network_type])
    if options.slim and not (initial_card and network_type == "default" and not tracking):
        raise InputError("--slim needs --from with a model that outlines a close-up and tracks no mask.")
    if network_type == "default":
        localizer_config = replace(
            base_config, epochs=epochs, input_size=get_option("input_size", base_config.input_size)
        )
        layout, size = (
            (segmenter.layout, segmenter.input_size) if segmenter else (TrainingConfig.layout, _ROI_INPUT_SIZE_PX)
        )
        # A long moving average at a high learning rate generalises better than weights that have converged.
        main_config = replace(
            base_config,
            epochs=get_option("close_up_epochs", _FINE_TUNING_EPOCHS if initial_card else _ROI_EPOCHS),
            input_size=get_option("close_up_size", _SLIM_INPUT_SIZE_PX if options.slim else size),
            layout="slim" if options.slim else layout,
            close_up=True,
            taught=options.slim,
            final_rate_share=0 if options.slim else 0.5,
            averaging_share=0.15,
            tracking=tracking,
        )
    elif options.close_up_epochs is not None or options.close_up_size is not None:
        raise InputError(f"The {network_type} model has no close-up. Use --epochs and --input-size.")
    else:
        size = get_option("input_size", segmenter.input_size if segmenter else _DEFAULT_INPUT_SIZES_PX[network_type])
        layout = segmenter.layout if segmenter else "paper" if network_type == "paper" else "vgg16"
        localizer_config, main_config = (
            base_config,
            replace(base_config, epochs=epochs, input_size=size, layout=layout, tracking=tracking),
        )
    if not main_config.epochs and not (initial_card and localizer_config.epochs):
        raise InputError("The network that gives the result needs at least one epoch, unless --from's is kept.")
    if options.views and not (localizer_config.epochs or options.slim):
        raise InputError("--views teaches the surveying network, or a --slim one. This run trains neither.")
    return TrainingPlan(
        _MODEL_KINDS[network_type],
        localizer_config,
        main_config,
        options.start,
        _format_command_line(options, initial_card),
        options.views,
    )


def _resolve_network_type(options: Namespace, initial_card: ModelCard | None) -> str:
    initial_type = None
    if initial_card and initial_card.is_estimator:
        initial_type = "visual"
    elif initial_card:
        initial_type = "default" if initial_card.get_network("segmenter").input_region == "roi" else "paper"
    network_type = options.network or initial_type or "default"
    if initial_type and network_type != initial_type:
        raise InputError(f"{options.start} has the {initial_type} model's networks, so leave out --network.")
    if network_type == "visual" and (initial_card or options.masktrack or options.no_pretrained):
        raise InputError("The visual estimate is always trained afresh, on ImageNet's VGG16, and tracks no mask.")
    return network_type


def _format_command_line(options: Namespace, initial_card: ModelCard | None) -> str:
    """The card is distributed with the model, so the command contains no local path."""
    values = {"name": options.name, "network": options.network, "from": initial_card and initial_card.name}
    values |= {"views": options.views and "VIEWS"} | {name: getattr(options, name) for name in _HYPERPARAMETER_OPTIONS}
    arguments = [
        argument
        for name, value in values.items()
        if value is not None
        for argument in (_format_option_flag(name), str(value))
    ]
    arguments += [
        _format_option_flag(name) for name in ("masktrack", "slim", "no_pretrained") if getattr(options, name)
    ]
    return shlex.join(["lvef", "train", "--data", "DATA", "--out", "DIR", *arguments])


def _format_option_flag(name: str) -> str:
    return "--" + name.replace("_", "-")
