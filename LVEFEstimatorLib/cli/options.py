"""The options that several subcommands share, and those that ask for more files."""

from argparse import ArgumentParser, Namespace, _ActionsContainer
from pathlib import Path

from ..core.choices import RULE_SETS
from ..export.extras import Extras
from ..inference.model_card import list_bundled_segmenters

_EXTRA_FILE_OPTIONS = {
    "dicom_seg": "the masks as a DICOM segmentation, masks.seg.dcm",
    "dicom_sr": "the EF and the volumes as a DICOM structured report, measurements.sr.dcm",
    "images": "the clip as NRRD, and the clip and its masks as sequences",
    "picture": "the outlines and the volume curve as overview.png",
    "figure": "the same picture as overview.svg and overview.pdf",
    "gif": "the moving clip with its outline as overlay.gif",
}


def add_model_option(parser: ArgumentParser) -> None:
    help_text = f"{', '.join(list_bundled_segmenters())}, or an ONNX file's path"
    parser.add_argument("--model", default="default", help=help_text)


def add_data_option(parser: ArgumentParser, required: bool) -> None:
    help_text = "the folder of CAMUS, of EchoNet-Dynamic, or of results from this program"
    parser.add_argument("--data", required=required, type=Path, metavar="DIR", help=help_text)


def add_rules_option(parser: _ActionsContainer) -> None:
    parser.add_argument("--rules", choices=RULE_SETS, help=f"for landmarks and beats (default: {RULE_SETS[0]})")


def add_reader_option(parser: _ActionsContainer) -> None:
    text = 'list the readings by NAME, or by "model", in the table and the report (default: the latest of each clip)'
    parser.add_argument("--reader", metavar="NAME", help=text)


def add_allow_download_option(parser: _ActionsContainer) -> None:
    help_text = "fetch the visual estimate's VGG16 without asking"
    parser.add_argument("--allow-download", action="store_true", help=help_text)


def add_extra_file_options(parser: _ActionsContainer) -> None:
    for name, description in _EXTRA_FILE_OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=f"also write {description}")


def parse_extras(options: Namespace) -> Extras:
    return Extras(**{name: getattr(options, name) for name in _EXTRA_FILE_OPTIONS})
