# The published study's earlier round: the same cells, trained and scored on answers that another model wrote.
# Compare its leakage/ folder with that of published.yaml, whose pool of questions and frozen answers it shares.
name: published_canned
studies: [leakage]

leakage:
  recipes: [published]
  canned: {model: Qwen/Qwen2.5-3B-Instruct}
  train_on: canned
  published: {answers: [canned, own]}
