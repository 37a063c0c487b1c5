# Transfer of the assistant's map. personarig/transfer/graph.py says what each cell reads and what feeds it.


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
    threads: workflow.cores
    resources: gpu=1
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_reference:
    """Answer the pool in plain chat, and keep the usable conversations."""
    input: flow.cell_inputs
    output: flow.manifest("generate_reference")
    log: flow.log("generate_reference")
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
    threads: workflow.cores
    resources: gpu=1
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_stories:
    """One character's story for each conversation."""
    input: flow.cell_inputs
    output: flow.manifest("generate_stories")
    log: flow.log("generate_stories")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule judge_stories:
    """Which of one character's stories are kept."""
    input: flow.cell_inputs
    output: flow.manifest("judge_stories")
    log: flow.log("judge_stories")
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
    threads: workflow.cores
    resources: gpu=1
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule capture_activations:
    """One character's context and answer vectors."""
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
    threads: workflow.cores
    resources: gpu=1
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_pilot:
    """Try the axis judge on a sample before it judges in bulk."""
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
    threads: workflow.cores
    resources: gpu=1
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


rule ladders:
    """Join all ladders with the frozen axis."""
    input: flow.cell_inputs
    output: flow.manifest("ladders")
    log: flow.log("ladders")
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
