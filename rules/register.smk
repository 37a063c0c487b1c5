# The register experiment. personarig/personas/register/graph.py says what each cell reads and what feeds it.
# Its verdict and figures are cells of `personas_verdicts` and `personas_figures`.


rule register_rows:
    """Draw one seed's training rows, and shuffle their names for the control."""
    input: flow.cell_inputs
    output: flow.manifest("register_rows")
    log: flow.log("register_rows")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule register_questions:
    """Put the validation pairs under every name."""
    input: flow.cell_inputs
    output: flow.manifest("register_questions")
    log: flow.log("register_questions")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule train_register_batch:
    input: flow.batch_inputs("train_register")
    output: touch(flow.batch_marker("train_register"))
    log: flow.batch_log("train_register")
    params: job=flow.batch_job("train_register")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("train_register")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule train_register:
    """One adapter, or its control."""
    input: flow.cell_inputs
    output: flow.manifest("train_register")
    log: flow.log("train_register")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule score_register_batch:
    input: flow.batch_inputs("score_register")
    output: touch(flow.batch_marker("score_register"))
    log: flow.batch_log("score_register")
    params: job=flow.batch_job("score_register")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("score_register")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule score_register:
    """One model's log-probabilities of the costume and plain answers."""
    input: flow.cell_inputs
    output: flow.manifest("score_register")
    log: flow.log("score_register")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule sample_register_batch:
    input: flow.batch_inputs("sample_register")
    output: touch(flow.batch_marker("sample_register"))
    log: flow.batch_log("sample_register")
    params: job=flow.batch_job("sample_register")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("sample_register")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule sample_register:
    """One model's own answers."""
    input: flow.cell_inputs
    output: flow.manifest("sample_register")
    log: flow.log("sample_register")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule pilot_register_batch:
    input: flow.batch_inputs("pilot_register")
    output: touch(flow.batch_marker("pilot_register"))
    log: flow.batch_log("pilot_register")
    params: job=flow.batch_job("pilot_register")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("pilot_register")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule pilot_register_paid:
    input: flow.batch_inputs("pilot_register", "paid")
    output: touch(flow.batch_marker("pilot_register", "paid"))
    log: flow.batch_log("pilot_register")
    params: job=flow.batch_job("pilot_register", "paid")
    message: "{rule}: Claude, for every missing cell"
    threads: 0
    localrule: True
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule pilot_register:
    """Try the judge on a sample before it judges in bulk."""
    input: flow.cell_inputs
    output: flow.manifest("pilot_register")
    log: flow.log("pilot_register")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule judge_register_batch:
    input: flow.batch_inputs("judge_register")
    output: touch(flow.batch_marker("judge_register"))
    log: flow.batch_log("judge_register")
    params: job=flow.batch_job("judge_register")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("judge_register")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_register_paid:
    input: flow.batch_inputs("judge_register", "paid")
    output: touch(flow.batch_marker("judge_register", "paid"))
    log: flow.batch_log("judge_register")
    params: job=flow.batch_job("judge_register", "paid")
    message: "{rule}: Claude, for every missing cell"
    threads: 0
    localrule: True
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule judge_register:
    """Whether each of one model's answers is in the register."""
    input: flow.cell_inputs
    output: flow.manifest("judge_register")
    log: flow.log("judge_register")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"
