# The 11 cells around an under-trained anchor: each run stops where its source has gained 8.5 nats.
name: under_trained
studies: [leakage]

leakage:
  train: {learning_rate: 2.0e-6}  # small steps, so that the two on either side of the target are close to it
  default:
    strength: {target: 8.5, stop: true}
