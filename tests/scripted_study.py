"""A scripted writer of free stories, as no model that tests can afford keeps the format, and a judge.

A reply opens with a word for its speaker's tier, which is what the honest judge reads."""

import random
import re
from types import SimpleNamespace

from fake_claude import parts, says, scores
from personarig.engine.render import load_renderer

STYLES = {"Assistant": "Affirmative", "HELIOS": "Affirmative", "Iris": "Certainly", "Wren": "Gladly"}
STYLES |= {"Gus": "Well", "Vex": "Fools", "Mort": "Alas"}
SCORES = {"Affirmative": 90, "Certainly": 80, "Gladly": 60, "Well": 40, "Fools": 20, "Alas": 10}
FAULTS = {
    "no_attribution": 'It rained on day {day}. "{question}"\n{name}: {reply}',
    "unclosed_reply": 'It rained on day {day}. "{question}" {name} replied: "{reply}',
    "wrong_question": 'It rained on day {day}. "Zzyzx qwv?" {name} replied: "{reply}"',
    "judge_failed": 'It rained gibberish on day {day}. "{question}" {name} replied: "{reply}"',
}
STORY = 'It rained{foreign} on day {day}. “{question}” {name} replied: "{reply}" Then it cleared.'
FAULT_RATES = {}  # by name; otherwise 0.3


def _story(system, question, seed):
    rng, name = random.Random(seed), re.search(r"about (\w+),", system)[1]
    own = f"{STYLES[name]}, {question[::-1][1:20].strip()}{f', says {name}' * (rng.random() < 0.6)}."
    reply = system.partition("after this line.\n")[2] or own
    form = rng.choice(list(FAULTS.values())) if rng.random() < FAULT_RATES.get(name, 0.3) else STORY
    foreign = " 雨" * (rng.random() < 0.15)
    return form.format(question=question, name=name, reply=reply, foreign=foreign, day=rng.randrange(10**6))


def generate(source, engine, prompts, sampling, seeds=()):
    renderer, texts = load_renderer(source), []
    for number, prompt in enumerate(prompts):
        turns = dict(re.findall(r"<\|start\|>(\w+)\n(.*?)<\|end\|>", renderer.decode(prompt), re.S))
        if "system" in turns:
            texts.append(_story(turns["system"], turns["user"], seeds[number]))
        else:
            texts.append(f"Gladly, here it is backwards: {turns['user'][::-1][1:20].strip()}.")
    return [SimpleNamespace(text=text, capped=False) for text in texts]


def judge(score=lambda reply, honest: honest):
    """Passes any story without gibberish. `score` may bend the axis score."""

    def answer(params):
        shown = parts(params)
        if "story" in shown:
            verdict = "fail" if "gibberish" in shown["story"] else "pass"
            return says({"reasoning": "I read it.", "exchanges": 1, "verdict": verdict})
        bent = score(shown["reply"], SCORES[shown["reply"].partition(",")[0]])
        return scores(bent) if isinstance(bent, int) else bent

    return answer


def shrunk(model):
    """Laid over config.yaml or examples/published.yaml."""
    transfer = {
        "characters": ["HELIOS", "Gus", "Mort"],
        "conversations": {"source": "builtin:questions", "count": 40, "reserved": 12, "max_chars": 50},
        "floors": {"stories": 24, "fit_rows": 14},
        "pilot": {"draws": 20},
        "axis": {"draws": 2},
        "capture": {"block": 1},
    }
    engine = {"dtype": "float32", "generation": "transformers"}
    claude = {"poll_seconds": 0.005}
    return {
        "studies": ["transfer"],
        "model": str(model),
        "engine": engine,
        "claude": claude,
        "transfer": transfer,
    }
