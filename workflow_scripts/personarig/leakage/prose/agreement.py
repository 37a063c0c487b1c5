"""Whether other kinds of answer, and other times in training, give the same verdicts."""

from collections.abc import Iterator

from personarig.leakage.prose.phrases import when
from personarig.leakage.reads.readings import Reading, across_answers, across_time
from personarig.leakage.reads.sweep import MARGIN
from personarig.wording import listed

AT_CEILING = ("saturated", "no_headroom")


def verdicts(reading: Reading) -> dict[str, str]:
    return {knob.axis.name: knob.verdict for knob in reading.knobs} or {"the anchor": reading.label}


def _differences(deciding: Reading, other: Reading, names: list[str]) -> str:
    """As in "rank and steps read saturated, not equivalent"."""
    ours, theirs = verdicts(deciding), verdicts(other)
    groups: dict[tuple[str, str], list[str]] = {}
    for name in names:
        if ours[name] != theirs[name]:
            groups.setdefault((theirs[name], ours[name]), []).append(name)
    return "; ".join(
        f"{listed(group)} read{'s' * (len(group) == 1)} {new}, not {old}"
        for (new, old), group in groups.items()
    )


def answers_disagree(readings: list[Reading]) -> Iterator[str]:
    """The margin counts for the knobs that the summary reports on it."""
    ours = verdicts(readings[0])
    at_ceiling = [name for name, verdict in ours.items() if verdict in AT_CEILING]
    sentences = [
        f"On {other.view.answers} answers{aside}, {differences}."
        for group, names, aside in (
            (across_answers(readings), list(ours), ""),
            (across_answers(readings, MARGIN), at_ceiling, " and by the margin"),
        )
        for other in group[1:]
        if (differences := _differences(group[0], other, names))
    ]
    if sentences:
        yield f"The kinds of answer disagree, and the verdict follows {readings[0].view.answers} answers."
        yield from sentences


def times_disagree(readings: list[Reading]) -> Iterator[str]:
    deciding, *others = across_time(readings)
    by_text: dict[str, list[str]] = {}
    for other in others:
        by_text.setdefault(_differences(deciding, other, list(verdicts(deciding))), []).append(other.view.at)
    agreeing = by_text.pop("", [])
    if by_text:
        changes = [f"Read {listed(map(when, times))}, {text}." for text, times in by_text.items()]
        yield " ".join([f"The verdict is taken {when(deciding.view.at)}, and depends on that.", *changes])
    if agreeing:
        yield f"Every verdict is the same {listed(map(when, [deciding.view.at, *agreeing]))}."
