"""The transfer study's verdict, in plain sentences made from the statistics."""

from collections.abc import Iterator

from personarig.transfer.prose.phrases import describe_failure, describe_test, format_p, high_scorers, known
from personarig.transfer.reads.basic import Statistics
from personarig.transfer.reads.gates import Gate, failed
from personarig.transfer.reads.tables import TIER_CODES, Tables
from personarig.transfer.reads.verdict_rules import Rules
from personarig.wording import counted

POST_HOC = (
    "Post hoc: these stories were fitted under an earlier freeze, so this is not a test fixed in advance."
)


def verdict(statistics: Statistics, tables: Tables, gates: list[Gate]) -> str:
    return " ".join(
        [
            *[POST_HOC] * statistics["verdict.post_hoc"],
            *(f"The {g.name} gate failed: {g.meaning} {describe_failure(g)}." for g in failed(gates)),
            _conclusion(statistics, tables.rules),
            _headline(statistics),
            *_interval(statistics),
            *describe_block(tables.rules),
            *_tiers(statistics, tables.rules),
        ]
    )


def describe_block(rules: Rules) -> Iterator[str]:
    if rules.block is not None:
        when = "in the latest freeze" if rules.earlier_freezes else "in advance"
        yield f"The verdict uses block {rules.block}, which was named {when}."


def _conclusion(statistics: Statistics, rules: Rules) -> str:
    claim = f"{high_scorers(rules)} reuse more of the Assistant's map"
    axis = "AI-likeness axis" if rules.judged else "supplied axis"
    return {
        "instrument_suspect": f"The {axis} therefore cannot be trusted, and no claim rests on it.",
        "bounded_no_statistic": "There is no test: it takes two eligible characters with an axis score.",
        "bounded_small_panel": (
            f"The panel is too small for a claim, which takes {rules.min_panel} eligible characters."
        ),
        "established": f"On this panel and these conversations, and by R², {claim}.",
        "bounded": f"This run does not show that {claim}.",
    }[statistics["verdict.label"]]


def _headline(statistics: Statistics) -> str:
    count, eligible = statistics["panel.characters"], statistics["panel.eligible"]
    if not count:
        return "No character was fitted."
    opening = f"{eligible} of {counted(count, 'character')} {'is' if eligible == 1 else 'are'} eligible"
    if statistics["headline.n"] < 2:
        return f"{opening}."
    return f"{opening}; for recovery against the axis, {describe_test(statistics, 'headline')}."


def _interval(statistics: Statistics) -> Iterator[str]:
    if known(statistics, "bootstrap.rho_low"):
        low, high = statistics["bootstrap.rho_low"], statistics["bootstrap.rho_high"]
        fixed = "maps and panel" if statistics["bootstrap.axis_resampled"] else "maps, panel and axis"
        yield f"Resampling conversations, with {fixed} fixed, puts ρ between {low:.2f} and {high:.2f} (95%)."


def _tiers(statistics: Statistics, rules: Rules) -> Iterator[str]:
    ids = {tier: f"tier.mean_recovery_{tier.lower()}" for tier in TIER_CODES}
    if means := [f"{tier} {statistics[name]:.2f}" for tier, name in ids.items() if known(statistics, name)]:
        aside = ", which needs no judge" * rules.judged
        yield f"Mean recovery by tier{aside}: {', '.join(means)} ({describe_test(statistics, 'tier')})."
    if known(statistics, "within_tier.p") and known(statistics, "within_tier.rho"):
        p = statistics["within_tier.p"]
        finding = "still orders recovery" if p <= rules.alpha else "adds nothing detectable"
        yield f"Within tiers the axis {finding} (p = {format_p(p)})."
