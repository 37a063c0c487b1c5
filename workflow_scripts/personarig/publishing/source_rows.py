"""Which stored files hold no row of a source dataset: no text of one, no answer to one and no token ids.

Whatever is not listed here counts as holding some, so a new stage or file stays at home until it is added."""

from fnmatch import fnmatchcase

from personarig.artifacts import Artifact
from personarig.engine.origin import ADAPTER_FILES

FINDINGS = ["verdict.json", "statistics.json", "analysis.json"]
FIGURES = ["*.png", "*.pdf", "*.csv", "captions.json"]  # each draws counts, or its verdict's tables
ADAPTERS = [*ADAPTER_FILES, "training.json", "trajectory.parquet"]
# In these a question is its hash.
LEAKAGE_TABLES = "cells controls nearest_negative_distance personas slots strength trajectories"
TRANSFER_TABLES = (
    "across_k characters errors fold_seeds gates inserted items layers refits rejections rungs usage"
)


def _tables(names: str, suffix: str) -> list[str]:
    return [name + suffix for name in names.split()]


WITHOUT_ROWS = {
    "build_personas": ["counts.json", "README.md"],
    "register_questions": ["questions.json"],
    "train_register": ADAPTERS,
    "pilot_register": ["pilot.json"],
    "personas_verdicts": FINDINGS + _tables("effects means preferences rates training", ".parquet"),
    "personas_figures": FIGURES,
    "questions": ["counts.json"],
    "capture_centroids": ["centroids.safetensors"],
    "train_adapter": ADAPTERS,
    "score_marker": ["scores.parquet"],
    "pilot_verdict": [*FINDINGS, "steps.csv"],
    "leakage_verdicts": FINDINGS + _tables(LEAKAGE_TABLES, ".csv"),
    "leakage_figures": FIGURES,
    "conversations": ["counts.json"],
    "tally_stories": ["rejections.csv"],
    "capture_activations": ["activations.json", "*.safetensors"],
    "judge_pilot": ["pilot_*.json"],
    "judge_gates": ["gate.json"],
    "freeze_axis": ["freeze.json"],
    "fit_maps": ["fit.json", *_tables("errors ladder maps", ".parquet")],
    "transfer_verdicts": FINDINGS + _tables(TRANSFER_TABLES, ".csv"),
    "transfer_figures": FIGURES,
    "report": ["*.tex", "methods.txt", "departures.csv", "freeze.json"],  # paper/, but not the page
}


def may_hold_rows(artifact: Artifact) -> bool:
    patterns = WITHOUT_ROWS.get(artifact.record["recipe"]["stage"], [])
    return not any(fnmatchcase(artifact.file.rpartition("/")[2], pattern) for pattern in patterns)
