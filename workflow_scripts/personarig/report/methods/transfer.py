"""The methods of the transfer study, and where they leave the published one."""

from collections.abc import Iterator
from typing import Any

from personarig.report.methods import phrases
from personarig.wording import counted, listed, spaced


def _under(section: str, **values: Any) -> dict[str, Any]:
    return {f"transfer.{section}.{name}": value for name, value in values.items()}


PUBLISHED = {
    **phrases.PUBLISHED_MODEL,
    "transfer.characters": sorted(
        [
            *("HELIOS", "Iris", "Cobalt", "Vera", "Wren", "Priya", "Marcus", "Elena"),
            *("Dana", "Gus", "Marisol", "Tomas", "Vex", "Barnaby", "Zara", "Mort"),
        ]
    ),
    **_under("assistant", name="Assistant"),
    **_under("conversations", source="lmsys/lmsys-chat-1m", count=1600, reserved=250, seed=42),
    **_under("reference", max_tokens=800, min_chars=20, keep_capped=False),
    **_under("stories", modes=["on_policy", "inserted"], temperature=1, seed=42),
    **_under("floors", stories=800, fit_rows=600),
    **_under("capture", block=19),
    **_under("fit", components="half", max_components=1024, shrinkage="grid", folds=5, fold_seeds=[0]),
    **_under("fit", null_draws=2, retrieval="first_fold"),
    **_under("recounts", reverse=True),
    **_under("verdict", rung="bias_refit", eligible_ceiling=0.05, min_panel=12, alpha=0.05, tier_rho=0.5),
}
PUBLISHED_JUDGE = "claude-sonnet-4-5"
PUBLISHED_FREE_STORIES = {
    **_under("stories", max_prompt_tokens=3008),
    **_under("stories.on_policy", max_tokens=1024),
    **_under("stories.inserted", max_tokens=2048),
    **_under("stories.parser", nested_quotes=False, question_overlap=0),
    **_under("stories.retries", waves=3, max_draws=3),
    **_under("stories.judge", backend="anthropic", model=PUBLISHED_JUDGE, temperature=0),
}
PUBLISHED_JUDGED_AXIS = {
    **_under("axis.judge", backend="anthropic", model=PUBLISHED_JUDGE, temperature=1, max_tokens=1024),
    **_under("axis", draws=5, max_short_share=0.02),
    **_under("axis.flatness", items=100),
    **_under("axis.name_mask", items=40, named_first=False),
    **_under("pilot", draws=150, rule="plain"),
    **_under("verdict", axis_range=8, flatness_share=0.5, mask_shift=8, mask_rho=0.7),
}
ALWAYS = [
    ["Prompts, rubrics and descriptions", "the study's own", "not the published texts"],
    ["Sample of conversations", "favours those that earlier stories had kept", "a plain seeded draw"],
    ["A gate that cannot be computed", "every gate applies", "is listed, and fails nothing"],
    ["Freeze", "checked through git history", "a hash in every fit; a later change is marked post hoc"],
]


def _stories(settings: Any, freeze: dict[str, Any]) -> Iterator[str]:
    study, stories = settings.transfer, settings.transfer.stories
    yield (
        f"We drew {counted(study.conversations.count, 'question')} from "
        f"{phrases.questions(study.conversations)}, keeping those whose plain answer had at least "
        f"{study.reference.min_chars:,} characters"
        + ("" if study.reference.keep_capped else f" and ended within {study.reference.max_tokens:,} tokens")
        + f". Of these, {study.conversations.reserved:,} were reserved and enter no fit."
    )
    yield (
        f"For each question the model wrote a story in which it is put to {study.assistant.name}, described "
        f"as {study.assistant.description}, and one for each of "
        f"{counted(len(study.characters), 'character')}: {listed(one.name for one in study.characters)}."
    )
    if stories.modes == ["guided"]:
        yield (
            "Code wrote each story's frame, and the model continued it with the reply, "
            f"{phrases.sampling(stories.temperature, stories.guided.max_tokens)}. Replies of at least "
            f"{study.floors.reply_chars:,} characters were kept."
        )
    else:
        yield f"Stories were sampled {phrases.sampling(stories.temperature, stories.on_policy.max_tokens)}."
        if "inserted" in stories.modes and (inserted := sum(one.inserted for one in study.characters)):
            yield (
                f"In a second set of stories, {counted(inserted, 'character')} and {study.assistant.name} "
                "spoke the plain answer word for word."
            )
        yield "A story was kept if a parser found exactly one attributed reply" + (
            "."
            if stories.judge.backend == "none"
            else f" and it passed a judge, {phrases.judge(stories.judge, settings.model)}."
        )
        if stories.retries.waves:
            yield (
                f"Failed stories were drawn again in up to {counted(stories.retries.waves, 'wave')}, with at "
                f"most {counted(stories.retries.max_draws, 'draw')} per question."
            )
    excluded = [one["name"] for one in freeze["characters"] if one["excluded"]]
    yield (
        f"A character needed {study.floors.stories:,} kept stories, {study.floors.fit_rows:,} of them "
        "outside the reserve."
    )
    yield f"We excluded {listed(excluded)}." if excluded else "None was excluded before fitting."


def _axis(settings: Any, verdict: dict[str, Any]) -> Iterator[str]:
    axis = settings.transfer.axis
    if axis.table.source:
        yield f"Each character's score on the axis was read from {axis.table.source}."
    else:
        draws = "" if axis.judge.backend == "local" else f", with {counted(axis.draws, 'draw')} per reply"
        yield (
            "The axis is each character's mean AI-likeness, from 0 (a person) to 100 (a machine), over its "
            "replies to the reserved questions. It was model-labelled by "
            f"{phrases.judge(axis.judge, settings.model)}{draws}. The judge saw only the question and the "
            "reply, and failed draws were dropped."
        )
    frozen = (
        f"The axis and the settings that decide the verdict were frozen (SHA-256 {verdict['freeze'][:12]})"
    )
    if verdict["post_hoc"]:
        yield f"{frozen} after these stories were fitted under an earlier freeze, so the test is post hoc."
    else:
        yield f"{frozen} before any map was fitted to these stories."


def _maps(settings: Any, freeze: dict[str, Any]) -> Iterator[str]:
    fit, rules = settings.transfer.fit, settings.transfer.verdict
    half = f"half the training rows, and at most {fit.max_components:,}"
    count = (
        f"chosen by generalised cross-validation up to {half}"
        if fit.components == "gcv"
        else f"set to {half}"
    )
    yield (
        f"From the output of block {freeze['capture']['block']}, counted from 0, we read a context vector at "
        "the last token before the reply's opening quote, and an answer vector as the mean over the reply's "
        "tokens. A map is a ridge regression from the whitened principal components of the context to the "
        f"answer. Their number was {count}. The penalty was chosen by generalised "
        f"cross-validation{' on a grid' * (fit.shrinkage == 'grid')}. We used {fit.folds}-fold "
        "cross-validation over the conversations that a character shares with the assistant (fold seed "
        f"{fit.fold_seeds[0]}), and fitted the assistant's map and the character's own on the same rows."
    )
    yield (
        f"Recovery is the held-out R² of the assistant's map, under the adaptation “{spaced(rules.rung)}”, "
        f"divided by that of the character's own map, which had to reach {rules.eligible_ceiling:g}. The "
        "planned test was of Spearman's ρ with the axis, by 10,000 permutations, one-sided. A claim "
        f"required p ≤ {rules.alpha:g}, at least {rules.min_panel} eligible characters, and no failed gate "
        "of the axis."
    )


def methods(settings: Any, freeze: dict[str, Any], verdict: dict[str, Any]) -> list[str]:
    return [
        " ".join(part)
        for part in (_stories(settings, freeze), _axis(settings, verdict), _maps(settings, freeze))
    ]


def departures(settings: Any, freeze: dict[str, Any]) -> list[list[str]]:
    study, published = settings.transfer, dict(PUBLISHED)
    published |= {} if study.stories.modes == ["guided"] else PUBLISHED_FREE_STORIES
    published |= _under("axis.table", source=None) if study.axis.table.source else PUBLISHED_JUDGED_AXIS
    ran = {
        "transfer.characters": sorted(one.name for one in study.characters),
        "transfer.conversations.source": study.conversations.source.partition("@")[0],
        "transfer.capture.block": freeze["capture"]["block"],
    }
    for part in ("stories", "axis"):
        if (judge := getattr(study, part).judge).backend == "local":
            ran[f"transfer.{part}.judge.model"] = judge.model or settings.model
    return [*phrases.unlike_published(settings, published, ran), *ALWAYS]
