"""The wording that the studies' methods share."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from personarig.report.shown_settings import differences, flatten
from personarig.wording import counted, listed

PUBLISHED_MODEL = {"model": "Qwen/Qwen2.5-7B-Instruct"}


def source(name: str) -> str:
    return "model-written text that comes with personarig" if name.startswith("builtin:") else name


def seeds(values: list[int]) -> str:
    return f"seed{'s' * (len(values) > 1)} {listed(values)}"


def sampling(temperature: float, max_tokens: int) -> str:
    how = f"at temperature {temperature:g}" if temperature else "greedily"
    return f"{how}, up to {counted(max_tokens, 'token')}"


def questions(spec: Any) -> str:
    return (
        f"{source(spec.source)} (first turns of {spec.min_chars:,} to {spec.max_chars:,} characters, without "
        f"{'duplicates' if spec.keep_near_duplicates else 'duplicates or near-duplicates'}; seed {spec.seed})"
    )


def lora(spec: Any) -> str:
    blocks = "every block" if spec.blocks == "all" else f"blocks {spec.blocks}"
    return (
        f"LoRA adapters on the attention and MLP projections of {blocks} (rank {spec.rank}, alpha "
        f"{spec.alpha:g}, dropout {spec.dropout:g}{', rank-stabilised' * spec.rank_stabilised})"
    )


def optimiser(spec: Any) -> str:
    warmup = f" after a warm-up of {100 * spec.warmup:g}% of the steps" if spec.warmup else ""
    return (
        f"AdamW without weight decay, a learning rate of {spec.learning_rate:g} on a {spec.schedule} "
        f"schedule{warmup}, and {counted(spec.rows_per_step, 'row')} per step"
    )


def judge(spec: Any, model: str) -> str:
    if spec.backend == "local":
        return f"{spec.model or model}, read from its next-token probabilities"
    return spec.model + ("" if spec.temperature is None else f" at temperature {spec.temperature:g}")


def unlike_published(
    settings: SimpleNamespace, published: Mapping[str, Any], ran: Mapping[str, Any] | None = None
) -> list[list[str]]:
    """The settings that left their published values. `ran` gives values that others, or a null, decide."""
    values = flatten(settings) | {"model": settings.model.partition("@")[0], **(ran or {})}
    return differences({name: values[name] for name in published}, published)
