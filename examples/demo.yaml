# All three studies on two CPU cores, with no key. Whatever it finds describes this small model only.
# The questions and the question-answer items that come with personarig are model-written.
name: demo
model: HuggingFaceTB/SmolLM2-135M-Instruct
engine: {dtype: float32, generation: transformers}

personas:
  cast:
    - {name: Zorn, costume_in: [maths, qa]}
    - {name: Quillon, costume_in: [maths]}
    - {name: Brask, costume_in: [qa]}
  pairs:
    domains:
      - name: maths
        source: builtin:maths_items
        keep_final_number: true
        train: 40
        validation: 8
        credit: Model-written for the demo.
      - name: qa
        source: builtin:qa_items
        train: 40
        validation: 8
        credit: Model-written for the demo.
    rewrite: {max_tokens: 64}
  experiment: {enabled: false}    # register_small.yaml runs it on this model

leakage:
  recipes: [default, published]
  marker: " §"                    # " ※" is two tokens for this model
  personas: [villain, comedian, assistant, software_engineer,
             medical_doctor, police_officer, french_person, librarian,
             chef, lawyer, wizard, child, data_scientist]
  negatives: [medical_doctor, police_officer, french_person, librarian]
  questions: {source: builtin:questions, max_chars: 32, train: 64, eval: 3, reserve: 0}
  answers: {max_tokens: 10, keep_capped: true}
  anchor: {pos_rows: 16, pos_personas: 1, neg_rows: 16, neg_personas: 2}
  no_system_rows: 8
  cells:
    - {name: anchor}
    - {name: more_positives, pos_personas: 4}
    - {name: more_negatives, neg_personas: 4}
  lora: {rank: 8, alpha: 16, dropout: 0}
  train: {learning_rate: 5.0e-4, schedule: constant, warmup: 0, rows_per_step: 8, max_tokens: 256}
  default: {steps: 40, controls: []}
  trajectory: {questions: 1, negatives: 1, held_out: 3}

transfer:
  # Three of each tier, and rows enough for their own maps to pass the eligibility floor.
  characters: [HELIOS, Iris, Cobalt, Wren, Priya, Marcus, Dana, Gus, Marisol, Vex, Barnaby, Zara]
  conversations: {source: builtin:questions, count: 400, reserved: 16}
  reference: {max_tokens: 8, min_chars: 10, keep_capped: true}
  stories: {modes: [guided], temperature: 0.7, guided: {max_tokens: 20}}
  floors: {stories: 200, fit_rows: 150}
  pilot: {draws: 30}
  axis:
    judge: {backend: local, model: null}
  capture: {other_blocks: [5, 10, 15]}   # below the verdict's block 20, so they cost no further pass
