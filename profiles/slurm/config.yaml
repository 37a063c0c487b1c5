# Model rules run as SLURM jobs, and everything else where you type the command.
# Scheduling only: nothing here changes a key. See docs/running.md.
executor: slurm

# ---- Your site ----
default-resources:
  slurm_partition: gpu          # one that has GPUs; `sinfo -o "%P %G"` lists them
  # slurm_account: my_lab       # if your cluster asks for one
  # gpu_model: h100             # if that partition has several kinds
resources:
  gpu: 4                        # the most jobs at once, each with one GPU
  # max_minutes: 240            # the partition's time limit; a job that asks for more would never start
slurm-status-command: squeue    # works with or without accounting; sacct also says why a job failed
# -------------------

jobs: 1000                      # local jobs count too, so this must not be the limit
latency-wait: 60
# A job inherits this shell's variables, and --verbose would log them. Its model is downloaded already.
precommand: >-
  unset ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN RUNPOD_API_KEY RUNPOD_WATCHDOG_KEY HF_TOKEN
  && export HF_HUB_OFFLINE=1
