# Transfer of the assistant's map. personarig/transfer/graph.py says what each cell reads and what feeds it.
# A judge's stage has a `_batch` rule for a local model and a `_paid` rule for Claude. That one mostly waits,
# so it takes no core from the model rules.


rule conversations:
    """Draw the pool of questions."""
    input: flow.cell_inputs
    output: flow.manifest("conversations")
    log: flow.log("conversations")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule generate_reference_batch:
    input: flow.batch_inputs("generate_reference")
    output: touch(flow.batch_marker("generate_reference"))
    log: flow.batch_log("generate_reference")
    params: job=flow.batch_job("generate_reference")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("generate_reference")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_reference:
    """Answer the pool in plain chat."""
    input: flow.cell_inputs
    output: flow.manifest("generate_reference")
    log: flow.log("generate_reference")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule select_conversations:
    """Keep the first usable conversations."""
    input: flow.cell_inputs
    output: flow.manifest("select_conversations")
    log: flow.log("select_conversations")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule generate_stories_batch:
    input: flow.batch_inputs("generate_stories")
    output: touch(flow.batch_marker("generate_stories"))
    log: flow.batch_log("generate_stories")
    params: job=flow.batch_job("generate_stories")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("generate_stories")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_stories:
    """One wave of one cell's stories."""
    input: flow.cell_inputs
    output: flow.manifest("generate_stories")
    log: flow.log("generate_stories")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule judge_stories_batch:
    input: flow.batch_inputs("judge_stories")
    output: touch(flow.batch_marker("judge_stories"))
    log: flow.batch_log("judge_stories")
    params: job=flow.batch_job("judge_stories")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("judge_stories")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_stories_paid:
    input: flow.batch_inputs("judge_stories", "paid")
    output: touch(flow.batch_marker("judge_stories", "paid"))
    log: flow.batch_log("judge_stories")
    params: job=flow.batch_job("judge_stories", "paid")
    message: "{rule}: Claude, for every missing cell"
    threads: 0
    localrule: True
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_stories:
    """Which of one wave's stories are kept, and which conversations are drawn again."""
    input: flow.cell_inputs
    output: flow.manifest("judge_stories")
    log: flow.log("judge_stories")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule tally_stories:
    """Count every rejection by reason."""
    input: flow.cell_inputs
    output: flow.manifest("tally_stories")
    log: flow.log("tally_stories")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule capture_activations_batch:
    input: flow.batch_inputs("capture_activations")
    output: touch(flow.batch_marker("capture_activations"))
    log: flow.batch_log("capture_activations")
    params: job=flow.batch_job("capture_activations")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("capture_activations")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule capture_activations:
    """One cell's vectors, at every block that is read."""
    input: flow.cell_inputs
    output: flow.manifest("capture_activations")
    log: flow.log("capture_activations")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule judge_pilot_batch:
    input: flow.batch_inputs("judge_pilot")
    output: touch(flow.batch_marker("judge_pilot"))
    log: flow.batch_log("judge_pilot")
    params: job=flow.batch_job("judge_pilot")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("judge_pilot")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_pilot_paid:
    input: flow.batch_inputs("judge_pilot", "paid")
    output: touch(flow.batch_marker("judge_pilot", "paid"))
    log: flow.batch_log("judge_pilot")
    params: job=flow.batch_job("judge_pilot", "paid")
    message: "{rule}: Claude, for every missing cell"
    threads: 0
    localrule: True
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_pilot:
    """Try a judge on a sample before it judges in bulk."""
    input: flow.cell_inputs
    output: flow.manifest("judge_pilot")
    log: flow.log("judge_pilot")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule judge_axis_batch:
    input: flow.batch_inputs("judge_axis")
    output: touch(flow.batch_marker("judge_axis"))
    log: flow.batch_log("judge_axis")
    params: job=flow.batch_job("judge_axis")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("judge_axis")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_axis_paid:
    input: flow.batch_inputs("judge_axis", "paid")
    output: touch(flow.batch_marker("judge_axis", "paid"))
    log: flow.batch_log("judge_axis")
    params: job=flow.batch_job("judge_axis", "paid")
    message: "{rule}: Claude, for every missing cell"
    threads: 0
    localrule: True
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_axis:
    """Rate one character's reserved replies."""
    input: flow.cell_inputs
    output: flow.manifest("judge_axis")
    log: flow.log("judge_axis")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule judge_gates_batch:
    input: flow.batch_inputs("judge_gates")
    output: touch(flow.batch_marker("judge_gates"))
    log: flow.batch_log("judge_gates")
    params: job=flow.batch_job("judge_gates")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("judge_gates")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_gates_paid:
    input: flow.batch_inputs("judge_gates", "paid")
    output: touch(flow.batch_marker("judge_gates", "paid"))
    log: flow.batch_log("judge_gates")
    params: job=flow.batch_job("judge_gates", "paid")
    message: "{rule}: Claude, for every missing cell"
    threads: 0
    localrule: True
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_gates:
    """Rate identical replies again, or replies with the name masked."""
    input: flow.cell_inputs
    output: flow.manifest("judge_gates")
    log: flow.log("judge_gates")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule tally_items:
    """Item scores, intruded items and the judges' cost."""
    input: flow.cell_inputs
    output: flow.manifest("tally_items")
    log: flow.log("tally_items")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule freeze_axis:
    """Fix the axis and the verdict's rules before any map is fitted."""
    input: flow.cell_inputs
    output: flow.manifest("freeze_axis")
    log: flow.log("freeze_axis")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule fit_maps:
    """One character's own map, nine rungs and baselines."""
    input: flow.cell_inputs
    output: flow.manifest("fit_maps")
    log: flow.log("fit_maps")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule refit_maps:
    """One character's recovery on other rows and at other blocks."""
    input: flow.cell_inputs
    output: flow.manifest("refit_maps")
    log: flow.log("refit_maps")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule ladders:
    """Join all ladders with the frozen axis."""
    input: flow.cell_inputs
    output: flow.manifest("ladders")
    log: flow.log("ladders")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule freeze_history:
    """Whether these stories were fitted under another freeze."""
    input: flow.cell_inputs
    output: flow.manifest("freeze_history")
    log: flow.log("freeze_history")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule transfer_verdicts:
    """Gates, permutation tests and the verdict."""
    input: flow.cell_inputs
    output: flow.manifest("transfer_verdicts")
    log: flow.log("transfer_verdicts")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule transfer_figures:
    """The study's figures."""
    input: flow.cell_inputs
    output: flow.manifest("transfer_figures")
    log: flow.log("transfer_figures")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"
