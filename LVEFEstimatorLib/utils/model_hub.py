"""ImageNet weights from huggingface.co. Only `download_weights` uses the network."""

from .errors import InputError, import_optional

VGG16_REPOSITORY = "timm/vgg16.tv_in1k"
VGG16_DOWNLOAD_PROMPT = (
    f"The visual estimate needs VGG16's weights ({VGG16_REPOSITORY}, 553 MB) from huggingface.co. Download them?"
)
_WEIGHTS_FILE_NAME = "model.safetensors"


def find_cached_weights(repository: str) -> str | None:
    path = import_optional("huggingface_hub", "visual").try_to_load_from_cache(repository, _WEIGHTS_FILE_NAME)
    return path if isinstance(path, str) else None


def download_weights(repository: str) -> str:
    if path := find_cached_weights(repository):
        return path
    try:
        return import_optional("huggingface_hub", "visual").hf_hub_download(repository, _WEIGHTS_FILE_NAME)
    except Exception as error:  # The hub, its HTTP client and the disk each have errors of their own.
        cause = type(error).__name__
        raise InputError(f"{repository} could not be downloaded from huggingface.co ({cause}).") from error
