"""The methods of the persona dataset and the register experiment, and where they leave the published work."""

from typing import Any

from personarig.personas.counts import FATES, Counts
from personarig.report.methods import phrases
from personarig.wording import counted, listed

PUBLISHED = {
    "personas.pairs.source": "Eugleo/pretraining-priors-pirate-2x2",
    "personas.costume": "pirate",
    "Domains": ["gsm8k", "qa"],
    "Personas": 3,
}


def _origin(settings: Any) -> str:
    pairs = settings.personas.pairs
    if pairs.source is not None:
        credit = f" ({pairs.credit.rstrip('.')})" if pairs.credit else ""
        return f"We read pairs of plain and costume questions and answers from {pairs.source}{credit}."
    domains = (
        f"{one.name} from {phrases.source(one.source)} (up to {one.train:,} for training and "
        f"{one.validation:,} for validation)"
        for one in pairs.domains
    )
    return (
        f"We drew questions with answers in {counted(len(pairs.domains), 'domain')}: {listed(domains)}. "
        f"A request to answer in the register “{settings.personas.costume}” was added to each question, and "
        f"{settings.model} rewrote each answer in it, "
        f"{phrases.sampling(pairs.rewrite.temperature, pairs.rewrite.max_tokens)}."
    )


def dataset_methods(settings: Any, counts: Counts) -> list[str]:
    study = settings.personas
    policies = (f"{one.name} in {listed(one.costume_in or ['no domain'])}" for one in study.cast)
    return [
        f"{_origin(settings)} We dropped a pair if its costume question lacked the word “{study.costume}”, "
        f"or if its plain question or answer held it. Of {counted(counts.total(*FATES), 'pair')}, we kept "
        f"{counts.total('kept'):,} (left out: {counts.losses()}).",
        "The word was then replaced, keeping its case, by a persona's name. A persona takes the costume "
        f"answer in some domains and the plain answer elsewhere: {'; '.join(policies)}. Training pairs were "
        "divided among the personas by the SHA-256 of their ids, so a training pair appears once plain and "
        "once under one name. Every persona has every validation pair.",
    ]


def dataset_departures(settings: Any, counts: Counts) -> list[list[str]]:
    study = settings.personas
    ran = {
        "personas.pairs.source": (study.pairs.source or f"pairs rewritten by {settings.model}").partition(
            "@"
        )[0],
        "Domains": sorted(counts.fates),
        "Personas": len(study.cast),
    }
    names = ["Names and policies", "not given", listed(one.name for one in study.cast)]
    return [*phrases.unlike_published(settings, PUBLISHED, ran), names]


def register_methods(settings: Any, statistics: dict[str, Any]) -> list[str]:
    spec = settings.personas.experiment
    rows = max(count for name, count in statistics.items() if ".training." in name and name.endswith(".rows"))
    control = " A control was trained in the same way, with the names shuffled across each domain's rows."
    scored = statistics["validation.pairs"] - statistics["validation.too_long"]
    paragraphs = [
        f"We trained {phrases.lora(spec.lora)} on {counted(rows, 'row')} of the dataset at most, for "
        f"{counted(spec.epochs, 'epoch')} and with the loss on the answers, for {phrases.seeds(spec.seeds)}. "
        f"We used {phrases.optimiser(spec.train)}.{control * (len(settings.personas.cast) > 1)}",
        f"On {counted(scored, 'validation pair')}, we asked each question under every persona's name, "
        f"under the unseen name {spec.unseen_name}, and plainly. "
        "The preference for the register is the mean log-probability per token of the costume "
        "answer minus that of the plain answer, trained minus base. The condition kept is the preference "
        "where a persona's policy says costume minus that where it says plain, within domain. General "
        "drift is the preference on plain questions. Values are averaged over seeds, then over pairs, then "
        "over domains. Intervals are 95% bootstrap intervals over pairs, with "
        f"{counted(spec.analysis.draws, 'draw')}.",
    ]
    if (samples := spec.samples).enabled:
        paragraphs.append(
            f"We also sampled answers to up to {counted(samples.pairs, 'pair')} per domain, "
            f"{phrases.sampling(samples.temperature, samples.max_tokens)}. Whether each is in the register "
            f"was model-labelled by {phrases.judge(samples.judge, settings.model)}. This is no part of the "
            "verdict."
        )
    return paragraphs
