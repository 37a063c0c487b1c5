"""Leakage: the mean over held-out personas of log p_adapter(marker) − log p_base(marker), in nats.

Positive means that training made the marker more likely. An id without a suffix refers to log-prob, on the
kind of answer and at the time that decide the verdict. Another kind adds its name, another time adds its
name, and the margin adds `_margin`, as in `knob_test.clean_frozen_step_8_margin.pos_rows.effect`."""

from pathlib import Path

from personarig.leakage.prose.caveats import write_notes
from personarig.leakage.prose.summary import write_summary
from personarig.leakage.reads.cosines import cosine_checks
from personarig.leakage.reads.readings import take_readings
from personarig.leakage.reads.statistics import collect_statistics
from personarig.leakage.reads.tables import read_sweep
from personarig.report.findings import Findings


def analyze(folder: Path) -> Findings:
    sweep = read_sweep(folder)
    readings, cosines = take_readings(sweep), cosine_checks(sweep)
    return Findings(
        collect_statistics(sweep, readings, cosines),
        write_summary(sweep, readings, cosines),
        write_notes(sweep, readings, cosines),
    )
