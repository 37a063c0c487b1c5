# The persona dataset. personarig/personas/graph.py says what each cell reads and what feeds it.


rule pair_items:
    """Draw one domain's plain questions and answers."""
    input: flow.cell_inputs
    output: flow.manifest("pair_items")
    log: flow.log("pair_items")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule make_pairs_batch:
    input: flow.batch_inputs("make_pairs")
    output: touch(flow.batch_marker("make_pairs"))
    log: flow.batch_log("make_pairs")
    params: job=flow.batch_job("make_pairs")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("make_pairs")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule make_pairs:
    """Have the model rewrite one domain's answers in the costume."""
    input: flow.cell_inputs
    output: flow.manifest("make_pairs")
    log: flow.log("make_pairs")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule build_personas:
    """Filter, rename, partition and shard the pairs, and write the card."""
    input: flow.cell_inputs
    output: flow.manifest("build_personas")
    log: flow.log("build_personas")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule personas_verdicts:
    """Count what became of the pairs."""
    input: flow.cell_inputs
    output: flow.manifest("personas_verdicts")
    log: flow.log("personas_verdicts")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule personas_figures:
    """Draw those counts."""
    input: flow.cell_inputs
    output: flow.manifest("personas_figures")
    log: flow.log("personas_figures")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"
