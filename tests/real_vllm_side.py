"""The half of test_real_vllm.py that runs in vLLM's environment: `python real_vllm_side.py FOLDER`."""

import dataclasses
import functools
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil

import generating_stages
from personarig.engine.generate import generate
from personarig.engine.sampling import Sampling
from personarig.engine.vllm_backend import ENVIRONMENT, serving


def logprobs(model, dtype, adapter, rows):
    """Of each row's last token, given the rest."""
    llm, lora_request = serving(model, dtype, adapter)
    from vllm import SamplingParams

    results = llm.generate(
        [{"prompt_token_ids": row[:-1]} for row in rows],
        [SamplingParams(max_tokens=1, logprobs=1, logprob_token_ids=row[-1:]) for row in rows],
        lora_request=lora_request,
        use_tqdm=False,
    )
    return [result.outputs[0].logprobs[0][row[-1]].logprob for result, row in zip(results, rows, strict=True)]


def main(folder):
    os.environ.update(ENVIRONMENT)
    import vllm

    # What vLLM 0.36 chooses for Llama and Qwen2. The older CPU build has to be told.
    vllm.LLM = functools.partial(vllm.LLM, model_impl="transformers")
    work = SimpleNamespace(**json.loads((folder / "work.json").read_bytes()))
    engine, scratch = SimpleNamespace(dtype=work.dtype, generation="vllm"), folder / "scratch"
    found = {"logprobs": {"base": logprobs(work.model, work.dtype, None, work.rows)}}
    generating_stages.run_all(folder / "vllm", work.model, engine, folder / "first", work.marker, work.length)
    for name in work.adapters:
        scratch.unlink(missing_ok=True)
        scratch.symlink_to(folder / name)  # one path for all, as a job's inputs may have
        found["logprobs"][name] = logprobs(work.model, work.dtype, scratch, work.rows)
    found["logprobs"]["first again"] = logprobs(work.model, work.dtype, folder / "first", work.rows)
    drawn = generate(work.model, engine, work.rows[:1] * 3, Sampling(12, 1.0), [2**55, 1, 2**55])
    found["drawn"] = [dataclasses.asdict(one) for one in drawn]
    process = psutil.Process()
    found["children"] = [child.cmdline() for child in process.children(recursive=True)]
    found["addresses"] = [
        end.ip for one in process.net_connections() for end in (one.laddr, one.raddr) if end
    ]
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
