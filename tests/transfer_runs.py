"""Folders of the transfer study's tidy tables, made up."""

import json

import numpy as np
import pandas as pd

from personarig.transfer.rungs import RUNGS

NAMES = ["Ada", "Bo", "Cyrus", "Dee", "Eve", "Fitzgerald", "Gil", "Hal"]
NAMES += ["Ivy", "Jo", "Kit", "Lou", "Maximilian", "NA", "None", "Pam"]


def write_tables(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


def read(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def rewrite(path, change):
    change(read(path)).to_csv(path, index=False)


def crossed(table, **column):
    return table.merge(pd.DataFrame(column), how="cross")


def write_run(folder, count=16, rules=None, **columns):
    """A run in which the axis and recovery both fall down the panel, unless `columns` say otherwise."""
    place = np.arange(count)
    table = pd.DataFrame(
        {
            "character": [name.lower() for name in NAMES[:count]],
            "name": NAMES[:count],
            "tier": np.repeat(list("ABCD"), 4)[:count],
            "anchor": (place % 4 == 0).astype(int),
            "axis_score": 80.0 - 3 * place,
            "draws_scored": 10,
            "draws_refused": 1,
            "draws_unusable": 0,
            "fit_rows": 200,
            "ceiling_r2": 0.2,
            "transfer_r2": 0.18 - 0.008 * place,
            "identity_bias_r2": -2.5 + 0.1 * np.sin(place),
            "random_operator_r2": -0.01,
            "context_closeness": 0.95 + 0.01 * np.cos(place),
            "answer_closeness": 0.95 + 0.01 * np.sin(place),
        }
        | columns
    )
    fits = table[["character", "ceiling_r2", "transfer_r2"]]
    write_tables(
        folder,
        characters=table,
        rungs=crossed(fits, rung_name=RUNGS).rename(columns={"transfer_r2": "r2"}),
        across_k=crossed(fits, k=[1, 2, 4, 6]),
        fold_seeds=crossed(fits, fold_seed=[0, 1, 2]),
    )
    (folder / "analysis.json").write_text(json.dumps(rules or {}))
    return folder


def write_gates(folder, flatness=(70, 71), masked=(10, 20, 30), unmasked=(11, 21, 31)):
    rows = [("flatness", f"c{i}", score, None, None) for i, score in enumerate(flatness)]
    rows += [("name_mask", f"c{i}", *pair, 4) for i, pair in enumerate(zip(masked, unmasked, strict=True))]
    columns = ["gate", "character", "mean_score", "unmasked_mean_score", "items_changed"]
    write_tables(folder, gates=pd.DataFrame(rows, columns=columns))


def write_full_run(folder, count=16, rules=None, conversations=60, item_noise=12, **columns):
    """Every table and column that a run writes. Errors and items add up to the characters' rows."""
    rng, place = np.random.default_rng(1), np.arange(count)
    axis = 80.0 - 3 * place + rng.normal(0, 4, count)
    more = {
        "axis_score": axis,
        "transfer_r2": 0.18 - 0.008 * place + rng.normal(0, 0.015, count),
        "axis_items": 40,
        "axis_items_scored": 40 - place % 3,
        "draws_scored": 190,
        "draws_lost": place % 2,
        "stories_kept": 240,
        "stories_intruded": rng.integers(0, 20, count),
        "matched_rows": 190 + place,
        "source_training_rows": 150 + place,
        "target_training_rows": 152 + place,
        "mean_reply_chars": rng.uniform(200, 300, count),
        "recovery_equalised": rng.uniform(0.3, 0.9, count),
        "prefix_ceiling_r2": np.nan,
        "retrieval_pool": 40,
        "retrieval_trials": 190 + 20 * place,
    }
    for metric in ("euclidean", "cosine"):
        more |= {f"hits_{by}_{metric}": rng.integers(5, 40, count) for by in ("own", "transfer", "identity")}
    for scope in ("story", "reply"):
        more |= {f"items_{scope}_intruded": 2, f"axis_score_clean_{scope}": axis + rng.normal(0, 3, count)}
    write_run(folder, count, {"block": 20, "source_fraction": 0.5} | (rules or {}), **more | columns)
    write_gates(folder)
    characters = read(folder / "characters.csv")
    fits = characters[["character", "ceiling_r2", "transfer_r2"]]

    def noisy(table, keep=False):
        return table.assign(transfer_r2=table.transfer_r2 + rng.normal(0, 0.02, len(table)) * ~np.array(keep))

    def centred(table, scale):
        noise = pd.Series(rng.normal(0, scale, len(table)), table.index)
        return noise - noise.groupby(table.character).transform("mean")

    layers = crossed(fits, block=[4, 9, 14, 20, 29])
    errors = crossed(fits, conversation=[f"c{i}" for i in range(conversations)]).sample(
        frac=0.9, random_state=0
    )
    shared = centred(errors, 0.1)
    errors = errors.assign(
        total=10.0,
        ceiling_error=10 * (1 - errors.ceiling_r2 + shared),
        transfer_error=10 * (1 - errors.transfer_r2 + shared + centred(errors, 0.05)),
    )
    items = crossed(characters[["character", "axis_score"]], conversation=[f"r{i}" for i in range(40)])
    items = items.assign(score=items.axis_score + centred(items, item_noise))
    outcomes = {"outcome": ["kept", "short_reply", "no_attribution"], "stories": [240, 9, 30]}
    writers = pd.DataFrame({"character": [*fits.character, "assistant", "zed"]})
    usage = {"requests": [1000, 500], "input_tokens": [400_000, 90_000], "output_tokens": [7000, 300]}
    write_tables(
        folder,
        layers=noisy(layers, keep=layers.block == 20),
        refits=noisy(crossed(fits, refit=["without_intruded", "source_fraction", "reverse"])).assign(rows=99),
        inserted=noisy(pd.concat([fits[::2], fits[:1].assign(character="zed")])),
        errors=errors.drop(columns=["ceiling_r2", "transfer_r2"]),
        items=items.drop(columns="axis_score"),
        rejections=crossed(crossed(writers, mode=["on_policy", "inserted"], wave=0), **outcomes),
        usage=pd.DataFrame({"job": ["stories", "axis"], **usage, "dollars": [1.25, 0.5]}),
    )
    return folder
