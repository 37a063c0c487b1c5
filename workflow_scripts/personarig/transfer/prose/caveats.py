"""The limits of a verdict, a sentence or two each. A note appears only when the numbers call for it."""

from collections.abc import Iterator

from personarig.transfer.prose.agreement import agreement, ordered
from personarig.transfer.prose.phrases import describe_test, known
from personarig.transfer.prose.run_notes import freezes, left_out, losses_and_cost, unchecked
from personarig.transfer.reads.basic import Statistics
from personarig.transfer.reads.confounds import CALIPER
from personarig.transfer.reads.gates import Gate
from personarig.transfer.reads.tables import METRICS, Tables
from personarig.transfer.reads.verdict_rules import Rules
from personarig.wording import counted, listed

RIVALS = {
    "tier.rho": "tier",
    "closeness_context.rho_recovery": "closeness to the Assistant's mean context",
    "closeness_answer.rho_recovery": "closeness to the Assistant's mean answer",
    "length_recovery.rho": "reply length",
}
BYSTANDERS = {
    "ceiling": "the ceiling",
    "fit_rows": "the row count",
    "identity_bias": "the identity baseline",
    "random_operator": "the random operator",
    "length_axis": "reply length",
}


def caveats(statistics: Statistics, tables: Tables, gates: list[Gate]) -> list[str]:
    rules = tables.rules
    return [
        *freezes(rules),
        *left_out(tables),
        *_simpler_accounts(statistics, rules),
        *agreement(statistics, tables),
        *_contrary(statistics, rules),
        *_noise(statistics),
        *_resamples(statistics),
        *_shuffled(statistics),
        *unchecked(statistics, gates),
        *losses_and_cost(statistics, tables),
        *rules.notes,
    ]


def _simpler_accounts(statistics: Statistics, rules: Rules) -> Iterator[str]:
    if not known(statistics, "headline.rho"):
        return
    rho = statistics["headline.rho"]
    rivals = {
        f"{name} ({statistics[rival]:.2f})": statistics[rival]
        for rival, name in RIVALS.items()
        if known(statistics, rival)
    }
    if equals := [name for name, value in rivals.items() if value > 0 and value >= rho - 1e-9]:
        yield f"Recovery is ordered at least as well by {listed(equals)} as by the axis (ρ = {rho:.2f})."
    elif rivals and rho > 0:
        yield f"The axis (ρ = {rho:.2f}) orders recovery better than {listed(rivals)}."
    followers = [
        f"{name} (ρ = {statistics[f'{read}.rho']:.2f})"
        for read, name in BYSTANDERS.items()
        if ordered(statistics, read, rules)
    ]
    if followers and ordered(statistics, "headline", rules):
        yield f"The axis also orders {listed(followers)}."


def _contrary(statistics: Statistics, rules: Rules) -> Iterator[str]:
    def loses_ordering(read: str) -> bool:
        tested = known(statistics, f"{read}.rho")
        return tested and ordered(statistics, "headline", rules) and not ordered(statistics, read, rules)

    wins = []
    for metric, name in METRICS.items():
        won, compared = (statistics[f"retrieval_{metric}.{field}"] for field in ("identity_wins", "compared"))
        if compared and won > compared / 2:
            wins.append(f"{won} of {counted(compared, 'character')} by {name} distance")
    if wins:
        yield f"Identity plus bias beats the Assistant's map at retrieval for {listed(wins)}."
    rotated = statistics.get("rung_rotation.n", 0)
    effects = ["raises every recovery"] * (0 < rotated <= statistics.get("rung_rotation.above_headline", 0))
    effects += ["removes the ordering"] * loses_ordering("rung_rotation")
    if effects:
        yield f"Rotation {listed(effects)} ({describe_test(statistics, 'rung_rotation')})."
    if loses_ordering("length_caliper"):
        yield (
            f"The caliper subset, whose mean reply lengths are within {CALIPER - 1:.0%} of each other, shows "
            f"no significant ordering ({describe_test(statistics, 'length_caliper')})."
        )
    if statistics.get("prefix.eligible") == 0:
        yield (
            f"No prefix cell is eligible: from before the question, the best own map reaches an R² of only "
            f"{statistics['prefix.max']:.3f}."
        )


def _noise(statistics: Statistics) -> Iterator[str]:
    def span(read: str) -> str:
        return f"from {statistics[f'{read}.rho_min']:.2f} to {statistics[f'{read}.rho_max']:.2f}"

    if (seeds := statistics.get("fold_seeds.n", 0)) > 1:
        yield f"Over {seeds} fold seeds, ρ runs {span('fold_seeds')}. The verdict uses the first."
    if statistics.get("unscored.items") and known(statistics, "unscored.rho_min"):
        search = "" if statistics["unscored.exact"] else " or further, as not every combination was tried"
        items = counted(statistics["unscored.items"], "unscored item")
        yield f"With the {items} set to 0 or 100, ρ runs {span('unscored')}{search}."


def _resamples(statistics: Statistics) -> Iterator[str]:
    if not (known(statistics, "bootstrap.rho_low") and known(statistics, "headline.rho")):
        return
    rho = statistics["headline.rho"]
    if undefined := statistics["bootstrap.undefined"]:
        yield (
            f"ρ is undefined in {undefined:,} of {statistics['bootstrap.resamples']:,} resamples, as when a "
            "ceiling is not positive. They count against both ends of its interval."
        )
    if not statistics["bootstrap.rho_low"] - 1e-9 <= rho <= statistics["bootstrap.rho_high"] + 1e-9:
        yield "ρ lies outside its own interval: resampling adds noise, which reorders close characters."


def _shuffled(statistics: Statistics) -> Iterator[str]:
    if "shuffled_axis.unit" not in statistics:
        return
    low, high, significant, established, noise = (
        statistics[f"shuffled_axis.{field}"]
        for field in ("rho_low", "rho_high", "share_significant", "share_established", "range_q95")
    )
    note = (
        f"A shuffled axis gives ρ from {low:.2f} to {high:.2f} (central 95%); {significant:.1%} of shuffles "
        f"are significant and {established:.1%} would be established."
    )
    if known(statistics, "shuffled_axis.range_q95"):
        spread = statistics["gate.axis_range"]
        finding = "more than" if spread > noise else "no more than"
        note += (
            f" The axis spans {spread:.1f} points, {finding} noise in the item scores gives ({noise:.1f} at "
            "the 95th percentile)."
        )
    yield note
