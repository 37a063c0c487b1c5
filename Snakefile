"""personarig: three persona studies over one engine and one content-addressed store.

A stage's rule writes one manifest per cell. Where a stage runs a model, its `_batch` rule first
computes all missing cells in one process. docs/architecture.md has the reasons."""

import sys

sys.path.insert(0, f"{workflow.basedir}/workflow_scripts")
from personarig.workflow import start

flow = start(workflow)  # config.yaml, under any --configfile and --config
STORE = flow.command


include: "rules/personas.smk"
include: "rules/register.smk"
include: "rules/leakage.smk"
include: "rules/transfer.smk"
include: "rules/report.smk"


onstart:
    flow.start()

onsuccess:
    flow.finish(succeeded=True)

onerror:
    flow.finish(succeeded=False)


rule all:
    input: flow.goal("all")
    message: "{rule}: every cell is current"
    default_target: True


rule personas:
    input: flow.goal("personas")
    message: "{rule}: every cell is current"


rule dataset:
    input: flow.goal("dataset")
    message: "{rule}: every cell is current"


rule leakage:
    input: flow.goal("leakage")
    message: "{rule}: every cell is current"


rule leakage_pilot:
    input: flow.goal("leakage_pilot", needs="the default recipe with no strength.stop, and a trajectory of held-out personas")
    message: "{rule}: every cell is current"


rule transfer:
    input: flow.goal("transfer")
    message: "{rule}: every cell is current"
