# Scheduling only. Snakemake applies this file on top of any --profile, so it sets cores only
# where neither a profile nor a number of jobs is given.
__use_yte__: true
__definitions__:
  - import os, sys
?if not (os.environ.get("SNAKEMAKE_PROFILE") or any(word.startswith(("--profile", "--jobs", "-j")) for word in sys.argv)):
  cores: all
rerun-triggers: [mtime]  # the planner decides what is stale; the other triggers would only add idle jobs
rerun-incomplete: true
nolock: true  # the workflow takes locks of its own, which end with the process
keep-going: true
scheduler: greedy
quiet: [host, reason]  # the planner gives the real reasons
