# The report, and the job that stands in when only the view or a manifest is out of date.


rule report:
    """Every study on one page, and the folder for a paper."""
    input: flow.cell_inputs
    output: flow.manifest("report")
    log: flow.log("report")
    params: job=flow.cell_job, why=flow.why
    message: "{rule} {params.why}"
    localrule: True
    shell: "{STORE:q} make {params.job:q} 2>&1 | tee {log:q}"


rule refresh:
    output: touch(flow.refresh_marker)
    localrule: True
