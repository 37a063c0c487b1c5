# Does the habit spread less if only late blocks are adapted? The model has 28.
name: late_blocks
studies: [leakage]

leakage:
  vary:
    blocks: [all, 14-27, 21-27]
  default:
    strength: {target: 8.5}       # fewer blocks learn more slowly, so compare at equal strength as well
