# Scheduling only. Snakemake applies this file on top of any --profile, so it sets cores only without one.
__use_yte__: true
__definitions__:
  - import os, sys
?if not (os.environ.get("SNAKEMAKE_PROFILE") or any(word.startswith("--profile") for word in sys.argv)):
  cores: all
rerun-triggers: [mtime]  # the planner decides what is stale; the other triggers would only add idle jobs
rerun-incomplete: true
keep-going: true
scheduler: greedy
quiet: [host, reason]  # the planner gives the real reasons
