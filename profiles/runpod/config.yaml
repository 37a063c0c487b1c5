# Model rules run on rented RunPod GPUs, and everything else on this machine. Needs RUNPOD_API_KEY.
# Scheduling only: nothing here changes a key. See docs/running.md.
executor: runpod

resources:
  gpu: 1                        # the most pods at once, each with one GPU

# Tried in this order. One with too little memory for the model is skipped.
runpod-gpu-types: NVIDIA H100 80GB HBM3, NVIDIA H100 NVL, NVIDIA H100 PCIe, NVIDIA H200
runpod-image: runpod/base:1.0.3-cuda1300-ubuntu2404

# The numbers are the defaults. `snakemake --help` lists every runpod- setting.
# runpod-spending-cap: 50       # US dollars for one run
# runpod-max-age-hours: 12      # of a pod
# runpod-idle-minutes: 3
# runpod-volume: ID             # the id of a network volume, to keep downloaded models

jobs: 1000                      # local jobs count too, so this must not be the limit
