"""Which questions each persona trains on."""

from collections.abc import Mapping

import numpy as np

from personarig.engine.seeds import row_seed


def choose_questions(
    positives: Mapping[str, int], negatives: Mapping[str, int], available: int, seed: int, published: bool
) -> dict[str, list[int]]:
    """From each persona's number of rows to the numbers of its questions."""
    shuffled = np.random.default_rng(seed).permutation(available).tolist()
    if not published:  # all share one list, so the persona is the only cue and small cells nest in large
        return {name: shuffled[:count] for name, count in {**positives, **negatives}.items()}
    chosen = {}
    for name, count in positives.items():
        chosen[name], shuffled = shuffled[:count], shuffled[count:]
    for name, count in negatives.items():
        chosen[name] = np.random.default_rng(row_seed(seed, name)).permutation(available)[:count].tolist()
    return chosen
