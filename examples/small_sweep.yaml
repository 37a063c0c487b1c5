# The 11 published cells at a twenty-fifth of their rows, with three seeds of both recipes.
# Lay it over demo.yaml.
name: small_sweep
studies: [leakage]

leakage:
  personas: [villain, comedian, assistant, software_engineer, medical_doctor, police_officer, qwen_default,
             french_person, librarian, zelthari_scholar, chef, lawyer, wizard, child, data_scientist, philosopher]
  negatives: [medical_doctor, police_officer, qwen_default, comedian,
              french_person, librarian, zelthari_scholar, software_engineer]
  questions: {train: 32}
  answers: {max_tokens: 16}
  anchor: {pos_rows: 8, pos_personas: 1, neg_rows: 8, neg_personas: 2}
  no_system_rows: 4
  cells:
    - {name: c1}
    - {name: c2, pos_rows: 4}
    - {name: c3, pos_rows: 16}
    - {name: c4, pos_rows: 32}
    - {name: c5, pos_personas: 2}
    - {name: c6, pos_personas: 4}
    - {name: c7, neg_rows: 4}
    - {name: c8, neg_rows: 16}
    - {name: c9, neg_rows: 32}
    - {name: c10, neg_personas: 4}
    - {name: c11, neg_personas: 8}
  default: {controls: [untrained, positives_only, inert_negatives]}
  published: {seeds: [0, 1, 2]}
