"""Up to version 3, a model card had exactly two networks, whose files were named after the card's."""

from typing import Any

from ....core.structures import LEFT_ATRIUM, LV_CAVITY, MYOCARDIUM

CARD_FORMAT_VERSION = 4
_CLASS_NAMES = ["background", LV_CAVITY.segment_id, MYOCARDIUM.segment_id, LEFT_ATRIUM.segment_id]
_VIEW_NAMES = ["apical", "mirrored", "two_chamber", "three_chamber"]
# Every segmenter of version 1 has this many parameters, and both networks this many multiply-adds (MACs) per pixel.
_VERSION_1_PARAMETER_COUNT, _PIXEL_MAC_COUNT = 1_594_854, 9384.44


def migrate_model_card(card: dict[str, Any], stem: str) -> dict[str, Any]:
    """Upgrade the document of the file `stem`.json to version 4."""
    if card["format_version"] >= CARD_FORMAT_VERSION:
        return card
    card = dict(card)
    is_version_1 = card["format_version"] == 1
    localizer, main = _pop_version_1_networks(card) if is_version_1 else map(card.pop, ("survey", "main"))
    kind = card.pop("kind", "close-up")
    localizer = localizer | {
        "roles": ["localizer"],
        "file": f"{card.pop('survey_of', None) or stem}.onnx",
        "input_region": "sector",
        "outputs": {"class_logits": _CLASS_NAMES, "view_logits": _VIEW_NAMES},
    }
    main = main | {"file": f"{stem}.{kind}.onnx", "input_region": "roi" if kind == "close-up" else "sector"}
    if kind == "estimator":
        main |= {"roles": ["estimator"], "outputs": {"ef_percent": []}}
    else:
        main |= {"roles": ["segmenter"], "outputs": {"class_logits": _CLASS_NAMES}}
        main["structures"] = [LV_CAVITY.segment_id]
        # Only CAMUS has tracings of the other structures. A fine-tuned model inherits its citation.
        if card["data"].startswith("CAMUS") or ("--from" in card["command"] and "Leclerc" in card["citation"]):
            main["structures"].append(MYOCARDIUM.segment_id)
            localizer["structures"] = [LEFT_ATRIUM.segment_id]
    return card | {"networks": [localizer, main], "format_version": CARD_FORMAT_VERSION}


def _pop_version_1_networks(card: dict[str, Any]) -> list[dict[str, Any]]:
    localizer = card["sha256"], card.pop("input_size"), card.pop("parameters") - _VERSION_1_PARAMETER_COUNT
    segmenter = card.pop("close_up_sha256"), card.pop("close_up_size"), _VERSION_1_PARAMETER_COUNT
    return [
        {"sha256": sha256, "input_size": size, "parameters": count, "multiply_adds": round(_PIXEL_MAC_COUNT * size**2)}
        for sha256, size, count in (localizer, segmenter)
    ]
