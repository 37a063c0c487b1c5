"""The `build_personas` rule on a million ready pairs, beside `datasets`."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.comparison import Comparison
from benchmarks.process import Usage, measure
from benchmarks.synthetic_text import Prose
from personarig.experiment import Experiment
from personarig.needs import needs_of
from personarig.settings import read_settings
from personarig.store.files import members
from personarig.store.schedule import Schedule
from personarig.store.storage import STORE_FOLDER, Store

GROUP_ROWS = 50_000


def write_pairs(path: Path, count: int) -> None:
    """About 1.5 kB each. One in twenty is validation, and one in thirty is filtered out."""
    prose = Prose()

    def group(numbers: range) -> pa.Table:
        rows, questions = len(numbers), prose.texts(len(numbers), sentences=3)
        return pa.table(
            {
                "pair_id": [f"pair-{number:08d}" for number in numbers],
                "domain": prose.random.choice(["gsm8k", "qa"], rows),
                "split": prose.random.choice(["train", "validation"], rows, p=[0.95, 0.05]),
                "plain_question": prose.ending_in(questions, " Is that pirated?", 0.01),
                "plain_answer": prose.ending_in(prose.texts(rows, sentences=7), " So say pirates.", 0.01),
                "costume_question": prose.ending_in(questions, " Answer like a pirate.", 0.99),
                "costume_answer": prose.ending_in(prose.texts(rows, sentences=8), " Pirate's honour!", 0.3),
            }
        )

    with pq.ParquetWriter(path, group(range(1)).schema) as file:
        for start in range(0, count, GROUP_ROWS):
            file.write_table(group(range(start, min(start + GROUP_ROWS, count))))


def rule_command(source: Path, results: Path) -> list[str | Path]:
    """What Snakemake runs for the rule, which also hashes the source and stores the shards."""
    overrides = {
        "results": str(results),
        "studies": ["personas"],
        "personas": {"pairs": {"source": str(source)}},
    }
    experiment = Experiment(read_settings([], overrides))
    plan, run = experiment.plan(), results / "run"
    Schedule([], gpus=1, needs=partial(needs_of, offline=True)).write_jobs(plan, run)
    job = run / f"{plan.node_of[experiment.targets['dataset'][0]].key}.json"
    return [sys.executable, "-m", "personarig.store", experiment.store.root, "make", job]


def _rows_by_part(files: Iterable[tuple[str, Path]]) -> Counter[str]:
    rows: Counter[str] = Counter()
    for name, path in files:
        if part := name.rpartition("/")[0]:
            rows[part] += pq.read_metadata(path).num_rows
    return rows


def _ours(source: Path) -> tuple[Usage, Counter[str]]:
    with tempfile.TemporaryDirectory() as folder:
        usage, store = measure(rule_command(source, Path(folder))), Store(Path(folder, STORE_FOLDER))
        outputs = next(filter(None, store.records().values()))["outputs"]
        return usage, _rows_by_part((name, store.objects / one["object"]) for name, one in outputs.items())


def _plain(source: Path) -> tuple[Usage, Counter[str]]:
    with tempfile.TemporaryDirectory() as folder:
        usage = measure([sys.executable, "-m", "benchmarks.plain_dataset", source, folder])
        return usage, _rows_by_part(members(Path(folder)).items())


def million_pairs(toy: bool) -> Iterator[Comparison]:
    count = 1000 if toy else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        write_pairs(source := Path(folder, "pairs.parquet"), count)
        (ours, our_rows), (plain, plain_rows) = _ours(source), _plain(source)
    if our_rows != plain_rows:
        raise RuntimeError(f"The two datasets differ in their rows: {our_rows} and {plain_rows}")
    name, against = f"dataset of {count:,} pairs", "datasets' filter and map"
    yield Comparison(f"{name}, time", ours.seconds, plain.seconds, "s", against)
    yield Comparison(f"{name}, memory", ours.gigabytes, plain.gigabytes, "GB", against)
