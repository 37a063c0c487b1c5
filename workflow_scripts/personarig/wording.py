"""Names and numbers in words, as the verdicts, the report and the commands put them."""

from collections.abc import Iterable, Mapping


def listed(items: Iterable[object]) -> str:
    *rest, last = map(str, items)
    return f"{', '.join(rest)} and {last}" if rest else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spaced(name: str) -> str:
    return name.replace("_", " ")


def verdict_label(verdict: Mapping[str, object]) -> str:
    return f"{verdict['label']}{', post_hoc' if verdict.get('post_hoc') else ''}"
