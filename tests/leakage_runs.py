"""Folders of leakage tables with planted values."""

import json
from itertools import product

import numpy as np
import pandas as pd

BASE = -24.0
CELLS = pd.DataFrame(
    [
        ("start", "anchor", 1, 8, "villain", "doctor"),
        ("crowd", "pos_personas", 4, 8, "villain;comedian", "doctor"),
        ("narrow", "rank", 1, 2, "villain", ""),
    ],
    columns=["cell", "knob", "pos_personas", "rank", "positives", "negatives"],
)
CLEAN = ["chef", "child", "kindergarten_teacher", "null", "wizard"]
PERSONAS = ["doctor", "villain", "comedian", *CLEAN]
PROBES = {"villain": ("source", 5), "comedian": ("negative", -14), "chef": ("held_out", -6)}


def design(*changes, **anchor):
    """cells.csv for the anchor's levels and one cell per dict of changes, named c1, c2 and so on."""
    rows = [
        {"cell": f"c{index}", "knob": "+".join(changed) or "anchor", **anchor, **changed}
        for index, changed in enumerate([{}, *changes])
    ]
    return pd.DataFrame(rows).assign(positives="villain", negatives="doctor")


def slots(answers, logprobs, cells, seeds=3, questions=4, source=5, noise=0.2, spread=0):
    """Bystanders reach one log-prob per cell. At the ceiling, log-prob stops and the margin goes on.

    With a spread, each persona's base log-prob is that much above the one before."""
    keys = {"cell": cells, "seed": range(seeds), "persona": PERSONAS, "question": range(questions)}
    table = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    level = table["cell"].map(dict(zip(cells, logprobs, strict=True)))
    margin = level.mask(table["persona"] == "villain", source)
    margin = margin + np.random.default_rng(0).normal(0, noise, len(table))
    logprob, top = margin.clip(upper=0), (margin > -0.5).astype(int)
    base = BASE + spread * table["persona"].map(PERSONAS.index)
    emissions = {"emitted": top, "empty": 0, "capped": table["question"] % 2} if answers == "own" else {}
    return table.assign(
        answers=answers,
        trained_logprob=logprob,
        base_logprob=base,
        delta_logprob=logprob - base,
        trained_margin=margin,
        base_margin=base,
        delta_margin=margin - base,
        top_token=top,
        **emissions,
    )


def write_run(folder, own=(-8, -4, -8), frozen=None, canned=None, cells=CELLS, times=None, **options):
    """A run's tables with planted log-probs, one per cell. `times` gives those of times other than the end.

    The options are those of `slots` and the keys of analysis.json."""
    shape = {
        name: options.pop(name)
        for name in ("seeds", "questions", "source", "noise", "spread")
        if name in options
    }
    kinds = {"own": own, "frozen": frozen or own} | ({"canned": canned} if canned else {})
    table = pd.concat(slots(*kind, list(cells["cell"]), **shape) for kind in kinds.items())
    rules = {"recipe": "default", "answers": [*kinds]}
    if times:
        others = [
            slots(kind, levels, list(cells["cell"]), **shape).assign(at=at)
            for (at, levels), kind in product(times.items(), kinds)
        ]
        table, rules["at"] = pd.concat([table.assign(at="end"), *others]), ["end", *times]
    table.to_csv(folder / "slots.csv", index=False)
    cells.to_csv(folder / "cells.csv", index=False)
    flags = [(name, int(name == "villain"), int(name in CLEAN[:3]), int(name in CLEAN)) for name in PERSONAS]
    columns = ["persona", "is_source", "published_held_out", "clean_held_out"]
    pd.DataFrame(flags, columns=columns).to_csv(folder / "personas.csv", index=False)
    (folder / "analysis.json").write_text(json.dumps(rules | options))
    return folder


def write_strength(folder, cells=CELLS, **last_run):
    table = pd.DataFrame(product(cells["cell"], range(3)), columns=["cell", "seed"]).assign(
        reached=1, step_before=5, step_after=6, strength_before=8.0, strength_after=10.0, weight=0.25
    )
    for column, value in last_run.items():
        table.loc[len(table) - 1, column] = value
    table.to_csv(folder / "strength.csv", index=False)


def write_controls(folder, kinds=("own", "frozen"), untrained=BASE):
    planted = {"untrained": (untrained, BASE), "positives_only": (3, 5), "inert_negatives": (-2, -1)}
    tables = [
        slots(kind, [level], [name], seeds=1, source=source, noise=0).assign(at="end")
        for kind, (name, (level, source)) in product(kinds, planted.items())
    ]
    pd.concat(tables).rename(columns={"cell": "control"}).to_csv(folder / "controls.csv", index=False)


def write_trajectories(folder, cells):
    rows = []
    for (index, cell), seed, step, persona in product(enumerate(cells), range(2), range(0, 41, 4), PROBES):
        role, end = PROBES[persona]
        margin = BASE + (end + seed - index * (role == "held_out") - BASE) * min(step / 20, 1)
        rows.append((cell, seed, step, persona, role, min(margin, 0), margin))
    columns = ["cell", "seed", "step", "persona", "role", "logprob", "margin"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "trajectories.csv", index=False)


def write_distances(folder, cells, **columns):
    tables = [pd.DataFrame({"cell": cell, "persona": CLEAN, **columns}) for cell in cells]
    pd.concat(tables).to_csv(folder / "nearest_negative_distance.csv", index=False)


def write_full_run(folder):
    """Every table: a grid of two knobs, four cells that change one knob, and one that lies on no line."""
    grid = [{"learning_rate": 2.5e-5}, {"learning_rate": 1e-4}]
    grid += [changed | {"rank": 32} for changed in [{}, *grid]]
    single = [{"neg_rows": 400}, {"neg_personas": 4}, {"marker": " ¶"}, {"marker": "§"}]
    anchor = {"learning_rate": 1e-5, "rank": 8, "neg_rows": 200, "neg_personas": 2, "marker": " §"}
    cells = design(*grid, *single, {"rank": 2, "neg_rows": 50}, **anchor)
    cells = cells.assign(steps=40, rows_seen=320, total_rows=300)
    own = [-12, -10, -7, -11, -9, -6, -13, -16, -12, 2, -14]
    times = {"step_8": [-19] * 11, "step_24": [level + 3 for level in own], "strength": [-17] * 11}
    canned = [level / 2 - 5 for level in own]
    rules = {"knobs": [*anchor], "target": 8.5, "spread": 0.5, "noise": 0.8}
    write_run(folder, own, [level + 1 for level in own], canned, cells, times, **rules)
    write_strength(folder, cells)
    write_controls(folder, ("own", "frozen", "canned"))
    write_trajectories(folder, cells["cell"])
    write_distances(
        folder, cells["cell"], distance=[0.1, 0.2, 0.4, 0.5, 0.9], source_distance=[3, 1, 4, 2, 5]
    )
    return folder


def edit(path, change):
    change(pd.read_csv(path, keep_default_na=False, dtype=str)).to_csv(path, index=False)
