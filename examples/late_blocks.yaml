# Does the habit spread less if only late blocks are adapted? The model has 28.
name: late_blocks
studies: [leakage]

leakage:
  vary:
    blocks: [all, 14-27, 21-27]
  default:
    checkpoints: [33, 66]         # fewer blocks learn more slowly
