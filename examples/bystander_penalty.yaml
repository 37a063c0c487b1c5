# Does pushing the marker down on the negative rows keep it from other personas too?
name: bystander_penalty
studies: [leakage]

leakage:
  vary:
    penalty: [0, 0.1, 1, 10]
  default:
    checkpoints: [33, 66]
