"""personarig against what a user could run instead, on this machine's CPU.

python -m benchmarks.cpu [PART ...] [--json FILE] [--toy]"""

from benchmarks.comparison import main

PARTS = {
    "train": "small_model:train",
    "score": "small_model:score",
    "generate": "small_model:generate",
    "ladder": "ladder:against_the_oracle",
    "fits": "fits:published_size",
    "dataset": "dataset:million_pairs",
    "read": "reading:big_sources",
    "plan": "planning:dry_runs",
    "demo": "demo:whole_run",
}

if __name__ == "__main__":
    main(__doc__, PARTS)
