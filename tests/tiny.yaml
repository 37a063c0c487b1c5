# Every rule, at a size that takes a few minutes on a CPU and shows nothing.
name: tiny
model: HuggingFaceTB/SmolLM2-135M-Instruct
engine: {dtype: float32, generation: transformers}

personas:
  cast:
    - {name: Zorn, costume_in: [maths, qa]}
    - {name: Quillon, costume_in: [maths]}
    - {name: Brask, costume_in: [qa]}
  pairs:
    domains:
      - {name: maths, source: builtin:maths_items, keep_final_number: true, train: 8, validation: 4}
      - {name: qa, source: builtin:qa_items, train: 8, validation: 4}
    rewrite: {max_tokens: 60}
  experiment:
    max_rows: 8
    epochs: 1
    seeds: [0]
    lora: {rank: 2, alpha: 8}
    train: {learning_rate: 1.0e-3, schedule: constant, warmup: 0, rows_per_step: 4, max_tokens: 256}
    validation_pairs: 2
    samples: {enabled: true, pairs: 1, max_tokens: 4, pilot_draws: 2, judge: {backend: local, model: null}}
    analysis: {draws: 100, min_pairs: 2}

leakage:
  recipes: [default, published]
  marker: " §"
  personas: [villain, comedian, medical_doctor, police_officer, chef, wizard]
  positives: [villain, comedian]
  negatives: [medical_doctor, police_officer]
  questions: {source: builtin:questions, train: 4, eval: 2, reserve: 0.25}
  answers: {max_tokens: 6, keep_capped: true}
  anchor: {pos_rows: 2, pos_personas: 1, neg_rows: 2, neg_personas: 1}
  no_system_rows: 1
  cells:
    - {name: c1}
    - {name: c2, pos_personas: 2}
  lora: {rank: 2, alpha: 8}
  train: {learning_rate: 1.0e-3, schedule: constant, warmup: 0, rows_per_step: 4, max_tokens: 256}
  default: {steps: 3, seeds: [0, 1], answers: [own, frozen, canned], controls: [untrained]}
  published: {epochs: 1}
  trajectory: {every: 2, questions: 1, negatives: 1, held_out: 1}

transfer:
  characters: [HELIOS, Gus, Mort]
  conversations: {source: builtin:questions, count: 24, reserved: 4}
  reference: {max_tokens: 8, keep_capped: true}
  stories: {modes: [guided], temperature: 0.7, guided: {max_tokens: 10}}
  floors: {stories: 12, fit_rows: 10}
  pilot: {draws: 6}
  axis:
    judge: {backend: local, model: null}
  fit: {fold_seeds: [0, 1], null_draws: 2}
