# The register experiment on the demo's model and items: three seeds and their controls, on two CPU cores.
#     snakemake personas --configfile examples/demo.yaml examples/register_small.yaml
# Whatever it finds describes this small model, and its own rewrites, only.
name: register_small
studies: [personas]

personas:
  pairs:
    domains:                      # the demo's items, with more of them held out
      - name: maths
        source: builtin:maths_items
        keep_final_number: true
        train: 34
        validation: 14
        credit: Model-written for the demo.
      - name: qa
        source: builtin:qa_items
        train: 34
        validation: 14
        credit: Model-written for the demo.
  experiment:
    enabled: true
    max_rows: 88                  # of about 60 tokens, so the six adapters train on about 95,000 in all
    epochs: 3
    seeds: [0, 1, 2]
    lora: {rank: 8, alpha: 16, dropout: 0}
    train: {learning_rate: 1.0e-3, schedule: cosine, warmup: 0.05, rows_per_step: 4, max_tokens: 256}
    validation_pairs: 10
    samples: {enabled: false}
    analysis: {min_pairs: 4}
