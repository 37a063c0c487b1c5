"""A stand-in for vLLM 0.36 on stock transformers, with its limits, its defaults and its silent traps."""

import json
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

STEPS_PAST_A_STOP_TEXT = 2  # the real one finds stop texts apart from the scheduler, which may run on
started = []


def modules():
    """What to put in sys.modules."""
    return dict.fromkeys(["vllm", "vllm.lora", "vllm.lora.request"], sys.modules[__name__])


@dataclass(frozen=True)
class LoRARequest:
    lora_name: str
    lora_int_id: int
    lora_path: str

    def __post_init__(self):
        assert self.lora_int_id >= 1
        assert isinstance(self.lora_path, str)


@dataclass(kw_only=True)
class SamplingParams:
    n: int = 1
    seed: int | None = None
    max_tokens: int = 16
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    ignore_eos: bool = False
    stop_token_ids: list[int] = field(default_factory=list)
    stop: list[str] = field(default_factory=list)
    detokenize: bool = True
    skip_special_tokens: bool = True

    def __post_init__(self):
        assert 0 <= self.temperature <= 2
        assert self.detokenize or not self.stop
        assert all(type(token) is int for token in self.stop_token_ids)


class LLM:
    def __init__(
        self,
        model,
        *,
        revision=None,
        tokenizer_revision=None,
        trust_remote_code=False,
        config_format="auto",
        tokenizer_mode="auto",
        load_format="auto",
        generation_config="auto",
        dtype="auto",
        max_model_len=None,
        distributed_executor_backend=None,
        use_tqdm_on_load=True,
        enable_lora=False,
        max_lora_rank=16,
    ):
        self.arguments, self.environment = dict(locals()), dict(os.environ)
        assert isinstance(model, str)
        assert max_lora_rank in (1, 8, 16, 32, 64, 128, 256, 320, 512)
        assert not any(engine.alive for engine in started), "another engine holds the card"
        self.base = AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model_config = SimpleNamespace(max_model_len=self.base.config.max_position_embeddings)
        self.llm_engine = SimpleNamespace(engine_core=self)
        self.alive, self.by_id, self.id_by_name, self.asked = True, {}, {}, []
        started.append(self)

    def shutdown(self):
        self.alive = False

    def generate(self, prompts, sampling_params, *, use_tqdm=True, lora_request=None):
        assert self.alive
        self.asked += sampling_params
        weights = self._weights(lora_request) if lora_request else {}
        return [
            SimpleNamespace(outputs=[self._row(weights, prompt["prompt_token_ids"], parameters)])
            for prompt, parameters in zip(prompts, sampling_params, strict=True)
        ]

    def _weights(self, request):
        """Cached by id alone. A weight that matches no module is skipped without a word."""
        assert self.arguments["enable_lora"]
        first = self.id_by_name.setdefault(request.lora_name, request.lora_int_id)
        assert first == request.lora_int_id, "the prefix cache would mix two adapters"
        if request.lora_int_id not in self.by_id:
            config = json.loads(Path(request.lora_path, "adapter_config.json").read_bytes())
            assert config["r"] <= self.arguments["max_lora_rank"]
            scale = config["lora_alpha"] / config["r"] ** (0.5 if config["use_rslora"] else 1)
            saved = load_file(Path(request.lora_path, "adapter_model.safetensors"))
            self.by_id[request.lora_int_id] = {
                name: weight + scale * saved[f"{stem}.lora_B.weight"] @ saved[f"{stem}.lora_A.weight"]
                for name, weight in self.base.state_dict().items()
                if f"{(stem := 'base_model.model.' + name.removesuffix('.weight'))}.lora_A.weight" in saved
            }
        return self.by_id[request.lora_int_id]

    @torch.no_grad()
    def _row(self, weights, prompt, asked):
        assert isinstance(prompt, list)
        generator = None if asked.seed is None else torch.Generator().manual_seed(asked.seed)
        stops = asked.stop_token_ids + ([] if asked.ignore_eos else [self.tokenizer.eos_token_id])
        room, ids = min(asked.max_tokens, self.model_config.max_model_len - len(prompt)), []
        finish, reason = "length", None
        while len(ids) < room:
            logits = torch.func.functional_call(self.base, weights, torch.tensor([prompt + ids])).logits[
                0, -1
            ]
            if asked.temperature:
                ids.append(int((logits / asked.temperature).softmax(-1).multinomial(1, generator=generator)))
            else:
                ids.append(int(logits.argmax()))
            if ids[-1] in stops:
                finish, reason = "stop", reason or ids[-1]
                break
            text = self.tokenizer.decode(ids, skip_special_tokens=asked.skip_special_tokens)
            if not reason and (reason := next((stop for stop in asked.stop if stop in text), None)):
                finish, room = "stop", min(room, len(ids) + STEPS_PAST_A_STOP_TEXT)
        return SimpleNamespace(token_ids=ids, finish_reason=finish, stop_reason=reason)
