# Marker leakage. personarig/leakage/graph.py says what each cell reads and what feeds it.


rule questions:
    """Draw disjoint training and evaluation questions."""
    input: flow.cell_inputs
    output: flow.manifest("questions")
    log: flow.log("questions")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule generate_r_train_batch:
    input: flow.batch_inputs("generate_r_train")
    output: touch(flow.batch_marker("generate_r_train"))
    log: flow.batch_log("generate_r_train")
    params: job=flow.batch_job("generate_r_train")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("generate_r_train")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_r_train:
    """One persona's frozen answers to the training questions."""
    input: flow.cell_inputs
    output: flow.manifest("generate_r_train")
    log: flow.log("generate_r_train")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule generate_r_eval_batch:
    input: flow.batch_inputs("generate_r_eval")
    output: touch(flow.batch_marker("generate_r_eval"))
    log: flow.batch_log("generate_r_eval")
    params: job=flow.batch_job("generate_r_eval")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("generate_r_eval")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_r_eval:
    """One persona's frozen answers to the evaluation questions."""
    input: flow.cell_inputs
    output: flow.manifest("generate_r_eval")
    log: flow.log("generate_r_eval")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule generate_canned_batch:
    input: flow.batch_inputs("generate_canned")
    output: touch(flow.batch_marker("generate_canned"))
    log: flow.batch_log("generate_canned")
    params: job=flow.batch_job("generate_canned")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("generate_canned")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_canned:
    """One answer to each question, for all personas to share."""
    input: flow.cell_inputs
    output: flow.manifest("generate_canned")
    log: flow.log("generate_canned")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule train_adapter_batch:
    input: flow.batch_inputs("train_adapter")
    output: touch(flow.batch_marker("train_adapter"))
    log: flow.batch_log("train_adapter")
    params: job=flow.batch_job("train_adapter")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("train_adapter")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule train_adapter:
    """One adapter, for one recipe, cell and seed."""
    input: flow.cell_inputs
    output: flow.manifest("train_adapter")
    log: flow.log("train_adapter")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule generate_own_batch:
    input: flow.batch_inputs("generate_own")
    output: touch(flow.batch_marker("generate_own"))
    log: flow.batch_log("generate_own")
    params: job=flow.batch_job("generate_own")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("generate_own")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule generate_own:
    """One adapter's own answers."""
    input: flow.cell_inputs
    output: flow.manifest("generate_own")
    log: flow.log("generate_own")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule score_marker_batch:
    input: flow.batch_inputs("score_marker")
    output: touch(flow.batch_marker("score_marker"))
    log: flow.batch_log("score_marker")
    params: job=flow.batch_job("score_marker")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("score_marker")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule score_marker:
    """One adapter's scores on one kind of answer, beside the base model's."""
    input: flow.cell_inputs
    output: flow.manifest("score_marker")
    log: flow.log("score_marker")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule capture_centroids_batch:
    input: flow.batch_inputs("capture_centroids")
    output: touch(flow.batch_marker("capture_centroids"))
    log: flow.batch_log("capture_centroids")
    params: job=flow.batch_job("capture_centroids")
    message: "{rule}: every missing cell, in one process"
    threads: flow.batch_threads
    resources: **flow.batch_resources("capture_centroids")
    retries: 2
    shell: "{STORE:q} batch {params.job:q} 2>&1 | tee {log:q}"


rule capture_centroids:
    """Each persona's mean activation in the base model."""
    input: flow.cell_inputs
    output: flow.manifest("capture_centroids")
    log: flow.log("capture_centroids")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule pilot_verdict:
    """From the anchor's first run, the steps at which a sweep could show something."""
    input: flow.cell_inputs
    output: flow.manifest("pilot_verdict")
    log: flow.log("pilot_verdict")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule leakage_verdicts:
    """One recipe's tidy tables, gates, knob test and verdict."""
    input: flow.cell_inputs
    output: flow.manifest("leakage_verdicts")
    log: flow.log("leakage_verdicts")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule leakage_figures:
    """One recipe's figures."""
    input: flow.cell_inputs
    output: flow.manifest("leakage_figures")
    log: flow.log("leakage_figures")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"
