"""What requests cost."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from personarig.judges.assignment import Form
    from personarig.judges.settings import Judge

BATCH_SHARE = 0.5  # of the listed price
BYTES_PER_TOKEN = 3.5  # of English prose, on the dear side
FORM_TOKENS = 200  # an allowance for the schema and framing that the service adds to a request


def per_token(claude: Mapping[str, Any], model: str) -> tuple[float, float]:
    """Dollars for an input and an output token, under the `claude` section of the settings."""
    listed, share = claude["prices"][model], BATCH_SHARE if claude["route"] == "batch" else 1.0
    return share * listed["input"] / 1e6, share * listed["output"] / 1e6


def input_tokens(text_bytes: float) -> float:
    return FORM_TOKENS + text_bytes / BYTES_PER_TOKEN


def per_request(claude: Mapping[str, Any], judge: Judge, form: Form, rubric: Path, item_tokens: int) -> float:
    """Dollars for judging one item, with a reply of the usual length."""
    read = input_tokens(rubric.stat().st_size + len(form.instruction)) + item_tokens
    input_price, output_price = per_token(claude, judge.model)
    return read * input_price + min(form.usual_tokens, judge.max_tokens) * output_price
