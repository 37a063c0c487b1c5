"""What a run will cost, whether Claude can do the judging, and what the run did cost."""

import datetime
import os
from collections.abc import Sequence
from typing import Any

from personarig.errors import UserError
from personarig.judges import messages
from personarig.judges.account import RESULTS_LAST, Account
from personarig.judges.settings import ClaudeSettings
from personarig.store.batch import requests_of
from personarig.store.plan import Node
from personarig.store.storage import Recipe, Store
from personarig.store.tasks import Task


def judge_model(recipe: Recipe) -> Any:
    """Of the one judge that a judging cell reads."""
    sections = [recipe["settings"]]
    for section in sections:
        if "judge" in section:
            return section["judge"]["model"]
        sections += [value for value in section.values() if isinstance(value, dict)]
    raise ValueError(f"{recipe['stage']} reads no judge")


def estimate(nodes: Sequence[Node]) -> float:
    """Dollars for the cells that must be computed, as if none of their answers were saved."""
    return sum(node.cell.purchase.dollars for node in nodes if node.cell.purchase and not node.record)


def _unsaved_share(node: Node, store: Store) -> float:
    assert node.cell.purchase and node.input_files is not None
    try:
        work = requests_of(
            store, Task(node.cell.label, node.recipe, node.files, node.input_files), node.cell.purchase
        )
    except UserError:  # its own job will say so, and buy nothing
        return 0.0
    keys = [request.key for assignment in work for request in messages.requests(assignment)]
    with Account(store.root) as account:
        return sum(account.answer(key) is None for key in keys) / max(len(keys), 1)


def still_to_buy(missing: Sequence[Node], store: Store) -> dict[Node, float]:
    """The dollars of each cell that may send a request. One that only rereads saved answers needs no key."""
    saved, shares = Account(store.root).path.exists(), dict[Node, float]()
    for node in missing:  # upstream first
        if node.cell.purchase and not saved:
            shares[node] = 1.0
        elif node.cell.purchase and node.input_files is not None:
            shares[node] = _unsaved_share(node, store)
        else:
            shares[node] = float(node.cell.gpu or any(shares.get(one) for one in node.inputs.values()))
    return {
        node: share * node.cell.purchase.dollars
        for node, share in shares.items()
        if node.cell.purchase and share
    }


def check_claude(to_buy: dict[Node, float], claude: ClaudeSettings) -> None:
    """The whole run's cost, and then the key and the models, which Anthropic is asked about for free."""
    if (dollars := sum(to_buy.values())) > claude.spending_cap:
        raise UserError(
            f"Judging would cost about ${dollars:,.2f}, and claude.spending_cap is {claude.spending_cap:g}, "
            "so nothing was started. Raise the cap, or choose a cheaper judge or a smaller study."
        )
    if models := {judge_model(node.recipe) for node in to_buy}:
        from personarig.judges import client  # the SDK is slow to import

        client.check_models(sorted(models), batches=claude.route == "batch")


def settle_up(store: Store, run: str) -> list[str]:
    """Collects what has ended of the batches that no job waited for, and says what the run spent."""
    if not (account := Account(store.root)).path.exists():
        return []
    with account:
        if account.open_batches() and os.environ.get("ANTHROPIC_API_KEY"):
            from personarig.judges.purchase import collect_ended

            collect_ended(account, store.root, run)
        paid, waiting, lines = account.usage_of_run(run), account.open_batches(), []
    if paid.answers:
        lines.append(
            f"Claude: {paid.answers:,} new answers, {paid.input_tokens:,} input and {paid.output_tokens:,} "
            f"output tokens, ${paid.dollars:,.2f} at the prices in the config."
        )
    for batch in waiting:
        last_day = datetime.date.fromtimestamp(batch.time + RESULTS_LAST)
        name = batch.id or "A batch whose creation was not confirmed"
        lines.append(f"{name} is still with Anthropic. A run before {last_day} can collect its answers.")
    return lines
