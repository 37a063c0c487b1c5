"""What vLLM does not take. Imports no torch, so that a run can check before it starts."""

from personarig.errors import UserError

# Values that `max_lora_rank` takes. The smaller ones save little, and a rank sweep would outgrow them.
RANK_LIMITS = (64, 128, 256, 320, 512)
TEMPERATURES = (0.01, 2.0)  # vLLM raises a lower one to the first, and rejects a higher one


def takes_adapters(dtype: str, *, on_gpu: bool) -> bool:
    return dtype != "float32" or not on_gpu


def check_adapter(rank: int, dtype: str, *, on_gpu: bool) -> None:
    if rank and not takes_adapters(dtype, on_gpu=on_gpu):
        raise UserError(
            "On a GPU, vLLM runs adapters in 16 bits only. Set engine.dtype to bfloat16, or "
            "engine.generation to transformers."
        )
    if rank > RANK_LIMITS[-1]:
        raise UserError(
            f"An adapter has rank {rank}, and vLLM takes {RANK_LIMITS[-1]} at most. Lower it, or set "
            "engine.generation to transformers."
        )


def check_temperature(temperature: float) -> None:
    low, high = TEMPERATURES
    if temperature and not low <= temperature <= high:
        raise UserError(f"vLLM takes a temperature of 0, or from {low} to {high}, not {temperature}.")
