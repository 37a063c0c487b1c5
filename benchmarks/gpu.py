"""The engine against stock transformers and PEFT on one GPU. It needs no Snakemake and no network.

python -m benchmarks.gpu [PART ...] [--json FILE] [--toy]"""

from benchmarks.comparison import main

PARTS = {
    "train": "large_model:train",
    "score": "large_model:score",
    "capture": "large_model:capture",
    "small_card": "large_model:small_card",
    "sweep": "sweep:projected",
    "ladder": "ladder:against_the_goal",
}

if __name__ == "__main__":
    main(__doc__, PARTS)
