"""How many conversations get another story."""

import math

LOWEST_RATE = 0.05
MARGIN = 0.8  # plan for a wave that keeps this share of what the last one did


def wave_size(wave: int, *, candidates: float, gap: float, rate: float) -> float:
    """`gap` is how far the cell is under its floor, and `rate` is the share that the last wave kept."""
    if wave == 1:
        return candidates
    needed = round(max(gap, 0) / (MARGIN * max(rate, LOWEST_RATE)), 9)  # 12.000000000000002 is not 13
    return min(candidates, math.ceil(needed))
