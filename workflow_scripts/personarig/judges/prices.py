"""What requests cost."""

from collections.abc import Mapping
from typing import Any

BATCH_SHARE = 0.5  # of the listed price
BYTES_PER_TOKEN = 3.5  # of English prose, on the dear side
FORM_TOKENS = 200  # an allowance for the schema and framing that the service adds to a request


def per_token(claude: Mapping[str, Any], model: str) -> tuple[float, float]:
    """Dollars for an input and an output token, under the `claude` section of the settings."""
    listed, share = claude["prices"][model], BATCH_SHARE if claude["route"] == "batch" else 1.0
    return share * listed["input"] / 1e6, share * listed["output"] / 1e6


def input_tokens(text_bytes: float) -> float:
    return FORM_TOKENS + text_bytes / BYTES_PER_TOKEN
