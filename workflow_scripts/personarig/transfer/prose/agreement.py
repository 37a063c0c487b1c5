"""Which recounts agree with the headline. To agree is to be significant if, and only if, it is."""

from collections.abc import Iterator, Mapping

from personarig.transfer.prose.phrases import known
from personarig.transfer.reads.basic import Statistics
from personarig.transfer.reads.tables import Tables
from personarig.transfer.reads.verdict_rules import Rules
from personarig.wording import listed, spaced

RECOUNTS = {
    "new_characters": "without the anchors",
    "without_tier_d": "without tier D",
    "equalised": "with equal row counts",
    "raw_r2": "on undivided R²",
    "inserted": "on inserted replies",
    "retrieval_euclidean": "by Euclidean retrieval",
    "retrieval_cosine": "by cosine retrieval",
    "length_partial": "controlling for reply length",
    "length_caliper": "in the length caliper",
    "length_iqr": "in the middle half of lengths",
    "intrusion_story": "rescored without intruded stories",
    "intrusion_reply": "rescored without intruded replies",
    "without_intruded": "refitted without intruded rows",
    "source_fraction": "with fewer Assistant rows",
    "reverse": "from character to Assistant",
}


def ordered(statistics: Statistics, read: str, rules: Rules) -> bool:
    return known(statistics, f"{read}.rho") and rules.significant(
        statistics[f"{read}.rho"], statistics[f"{read}.p"]
    )


def agreement(statistics: Statistics, tables: Tables) -> Iterator[str]:
    if not known(statistics, "headline.rho"):
        return
    rules, found = tables.rules, ordered(statistics, "headline", tables.rules)

    def split(names: Mapping[str, str]) -> tuple[list[str], list[str]]:
        tested = [read for read in names if known(statistics, f"{read}.rho")]
        same = [read for read in tested if ordered(statistics, read, rules) == found]
        return same, [read for read in tested if read not in same]

    # With nobody to leave out, these two are the headline itself.
    copies = [
        r for r in ("new_characters", "without_tier_d") if statistics[f"{r}.n"] == statistics["headline.n"]
    ]
    same, other = split({read: name for read, name in RECOUNTS.items() if read not in copies})
    agree = [RECOUNTS[read] for read in same]
    differ = [
        f"{RECOUNTS[read]} (n = {statistics[f'{read}.n']}, ρ = {statistics[f'{read}.rho']:.2f})"
        for read in other
    ]
    families = [
        ("other rungs", "at ", {f"rung_{r}": spaced(r) for r in tables.by_rung if r != rules.rung}),
        ("values of k", "at k = ", {f"k_{k}": k for k in tables.by_k}),
        ("other blocks", "at block ", {f"block_{b}": b for b in tables.by_block if b != str(rules.block)}),
    ]
    for family, opening, names in families:
        same, other = split(names)
        if same:
            agree.append(f"at {len(same)} of {len(same + other)} {family}")
        if other:
            differ.append(opening + listed(names[read] for read in other))
    findings = ["no significant ordering", "a significant ordering"]
    if agree:
        yield f"Recounts that agree with the headline, finding {findings[found]}: {'; '.join(agree)}."
    if differ:
        yield f"Recounts that do not agree, finding {findings[not found]}: {'; '.join(differ)}."
