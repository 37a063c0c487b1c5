"""Generation by vLLM: one engine for the process, which serves the base model and every adapter."""

import gc
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from personarig.engine.device import choose_device
from personarig.engine.model_config import load_config
from personarig.engine.origin import hub_name
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Completion, Sampling
from personarig.engine.vllm_adapters import read_adapter
from personarig.engine.vllm_limits import RANK_LIMITS, check_adapter, check_temperature, takes_adapters

ENVIRONMENT = {
    # The engine runs inside this process, so no child is left holding the card after a kill.
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",  # or vLLM opens a socket toward a public address to learn its own
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_USE_FLASHINFER_SAMPLER": "0",  # it would be compiled at the start, and seeded rows never use it
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}


@dataclass
class _Running:
    llm: Any
    rank_limit: int
    adapter_ids: dict[str, int] = field(default_factory=dict)  # by digest; vLLM caches by id alone


_running: dict[tuple[Path | str, str], _Running] = {}  # at most one, as it takes the whole card


def _start(source: Path | str, dtype: str, rank_limit: int) -> Any:
    os.environ.update(ENVIRONMENT)
    from vllm import LLM

    name, revision = hub_name(source)
    return LLM(
        name or str(source),
        revision=revision,
        tokenizer_revision=revision,
        trust_remote_code=False,
        # The files that transformers reads, where a model also ships Mistral's formats or pickles.
        config_format="hf",
        tokenizer_mode="hf",
        load_format="safetensors",
        generation_config="vllm",
        dtype=dtype,
        max_model_len=-1,  # the model's own, or as much of it as the card holds
        distributed_executor_backend="uni",
        use_tqdm_on_load=False,
        **({"enable_lora": True, "max_lora_rank": rank_limit} if rank_limit else {}),
    )


def _engine(source: Path | str, dtype: str, rank: int) -> _Running:
    """The running engine, started anew only for an adapter of a higher rank than it has room for."""
    load_config(source)  # refuses an architecture before its weights are fetched
    on_gpu = choose_device().type != "cpu"
    check_adapter(rank, dtype, on_gpu=on_gpu)
    if (source, dtype) not in _running or _running[source, dtype].rank_limit < rank:
        if _running:
            _running.popitem()[1].llm.llm_engine.engine_core.shutdown()
            gc.collect()
        fitting = next(limit for limit in RANK_LIMITS if limit >= rank)
        rank_limit = fitting if takes_adapters(dtype, on_gpu=on_gpu) else 0
        _running[source, dtype] = _Running(_start(source, dtype, rank_limit), rank_limit)
    return _running[source, dtype]


def serving(source: Path | str, dtype: str, folder: Path | None) -> tuple[Any, Any]:
    """vLLM's engine, and the `lora_request` that selects the adapter in the folder."""
    if folder is None:
        return _engine(source, dtype, 0).llm, None
    adapter = read_adapter(source, folder)
    running = _engine(source, dtype, adapter.rank)
    from vllm.lora.request import LoRARequest

    number = running.adapter_ids.setdefault(adapter.digest, len(running.adapter_ids) + 1)
    return running.llm, LoRARequest(adapter.digest, number, str(folder.absolute()))


def _parameters(sampling: Sampling, seed: int) -> Any:
    from vllm import SamplingParams

    return SamplingParams(
        n=1,
        seed=seed,
        max_tokens=sampling.max_tokens,
        temperature=sampling.temperature,
        top_p=sampling.top_p,
        top_k=sampling.top_k,
        min_p=0.0,
        repetition_penalty=1.0,
        presence_penalty=0.0,
        frequency_penalty=0.0,
        ignore_eos=True,  # every end token is among the stop ids
        stop_token_ids=list(sampling.stop_ids),
        stop=list(sampling.stop_texts),
        detokenize=bool(sampling.stop_texts),
        skip_special_tokens=False,
    )


def _replay(output: Any, sampling: Sampling, decode: Callable[[list[int]], str]) -> Completion:
    """vLLM's tokens, ended by the rule that the other back end uses."""
    completion = Completion()
    if all(completion.extend(token, sampling, decode) for token in output.token_ids):
        if output.stop_reason not in sampling.stop_texts:
            raise RuntimeError(f"vLLM gave up on a row, with the reason {output.finish_reason!r}")
        completion.end(sampling, decode)  # a stop text that only shows in a longer run of byte tokens
    return completion


def complete(
    source: Path | str,
    dtype: str,
    adapter: Path | None,
    prompts: Sequence[Sequence[int]],
    sampling: Sampling,
    seeds: Sequence[int],
) -> list[Completion]:
    check_temperature(sampling.temperature)
    llm, lora_request = serving(source, dtype, adapter)
    sampling.check_room(prompts, llm.model_config.max_model_len)
    results = llm.generate(
        [{"prompt_token_ids": list(prompt)} for prompt in prompts],
        [_parameters(sampling, seed) for seed in seeds],
        lora_request=lora_request,
        use_tqdm=False,
    )
    decode = load_renderer(source).decode
    return [_replay(result.outputs[0], sampling, decode) for result in results]
