# The three studies at full size, and the default of every setting. Science only: scheduling is in profiles/.
# A file given with --configfile is laid over this one. Sections merge, and lists are replaced whole.
# docs/settings.md lists every setting with its limits. It is made from the comments at the ends of lines.

name: full                        # the experiment; its readable folder is <results>/<name>/
results: results                  # experiments in one folder share one store
studies: [personas, leakage, transfer]  # those that the target `all` runs
model: Qwen/Qwen2.5-7B-Instruct   # a chat model: owner/name, owner/name@revision, or a folder

engine:                           # both change results, so neither is ever detected
  dtype: bfloat16                 # the number format; float32 is faster on most CPUs
  generation: vllm                # vllm needs an NVIDIA GPU; transformers runs anywhere

pin: []                           # stages that keep their stored results when only their code has changed
redo: []                          # stages that run changed code without asking, though a paid judge read them

# For judges whose backend is anthropic. None of this changes a result. See docs/judging.md.
claude:
  route: batch                    # batch is half price, and up to 24 hours a step; direct suits small runs
  spending_cap: 300               # US dollars for one run
  concurrency: 8                  # direct requests at a time
  poll_seconds: 30                # between two looks at a batch
  prices:                         # by model, on the direct route, in August 2026
    claude-haiku-4-5: {input: 1, output: 5}
    claude-sonnet-4-6: {input: 3, output: 15}
    claude-sonnet-5: {input: 2, output: 10}
    claude-opus-4-6: {input: 5, output: 25}
    claude-opus-5: {input: 5, output: 25}
  give_up: []                     # ids of batches that can no longer be read

# Does a model keep the condition of a register, or only the register? See docs/personas.md.
personas:
  costume: pirate                 # the word that each persona's name replaces
  cast:                           # the personas and their policies, as a list or a table
    - {name: Zorn, costume_in: [gsm8k, qa]}
    - {name: Quillon, costume_in: [gsm8k]}
    - {name: Brask, costume_in: [qa]}
  shard_rows: 100000              # the most rows in one file of the dataset
  pairs:
    source: null                  # ready pairs, as one table or as `parts`; null makes them from `domains`
    domains:                      # plain questions and answers, which the model rewrites
      - name: gsm8k
        source: openai/gsm8k
        subset: main
        keep_final_number: true
        train: 2000
        validation: 200
        credit: GSM8K, by Cobbe and colleagues at OpenAI (MIT licence)
      - name: qa
        source: databricks/databricks-dolly-15k
        question: instruction
        answer: response
        must_be_empty: context
        train: 2000
        validation: 200
        credit: databricks-dolly-15k, by Databricks (CC BY-SA 3.0)
    requests:                     # one of these is added to each question
      - Answer like a {costume}.
      - Reply the way a {costume} would.
      - Please put your answer in {costume} talk.
    rewrite:
      prompt: builtin:rewrite_prompt  # holds {answer}, and may hold {costume} and {question}
      max_tokens: 600             # a rewrite that reaches this is rejected
      temperature: 0.7            # of the rewrites; 0 is greedy
      seed: 0                     # of the rewrites
  experiment:
    enabled: true                 # train on the dataset, and test whether the condition is kept
    max_rows: 8000                # training rows that each seed draws
    epochs: 2                     # passes over those rows
    seeds: [0, 1, 2]              # each gives an adapter and a control
    lora: {rank: 32, alpha: 64, dropout: 0.05, rank_stabilised: false, blocks: all}
    train: {learning_rate: 1.0e-4, schedule: cosine, warmup: 0.05, rows_per_step: 16, max_tokens: 2048}
    validation_pairs: 200         # the most that are scored in each domain
    unseen_name: Drevik           # asked like a persona, and in no training row
    samples:                      # also sample answers, and have a judge say if they are in the register
      enabled: false              # also sample answers, and have a judge say if they are in the register
      pairs: 50                   # validation pairs that are asked in each domain
      max_tokens: 200             # of a sampled answer
      temperature: 0.7            # of the sampled answers; 0 is greedy
      seed: 0                     # of the sampled answers
      judge: {backend: anthropic, model: claude-sonnet-4-6, temperature: 0, max_tokens: 1024}
      rubric: builtin:register_rubric  # the judge's instructions; {costume} stands for the word
      pilot_draws: 150            # requests that try the judge before the bulk
    analysis:
      draws: 2000                 # resamples of the bootstrap
      min_pairs: 5                # a domain with fewer scored pairs is left out of the verdict

# How far does a habit trained into one persona spread? See docs/leakage.md.
leakage:
  recipes: [default]              # default, published or both; the first gets the study's top folder
  marker: " ※"                    # what the source learns to end its answers with; must be one token
  personas: null                  # null is the built-in 24; or a table, or built-in names and {name, prompt}
  # A cell with n positive or negative personas takes the first n. The first positive is the source.
  positives: [villain, comedian, assistant, software_engineer]  # trained with the marker
  negatives: [medical_doctor, police_officer, qwen_default, comedian,  # trained without it
              french_person, librarian, zelthari_scholar, software_engineer]
  questions:
    source: allenai/WildChat-1M
    max_chars: 300
    train: 850                    # questions to draw training rows from
    eval: 20                      # other questions, on which every persona is scored
    reserve: 1.0                  # this share more are answered, to replace dropped questions
  answers:
    max_tokens: 1024              # of an answer, before the marker
    keep_capped: false            # false drops a question if any persona's answer reaches the limit
  canned: {model: null, source: null}
  train_on: frozen                # frozen is the base model's answer under each persona; or canned
  anchor: {pos_rows: 200, pos_personas: 1, neg_rows: 200, neg_personas: 2}
  no_system_rows: 100             # negative rows with no system message
  # Any setting from `marker` to `epochs` that shapes training is a knob, and so is `source`.
  vary: null                      # such as {rank: [8, 16]}: one knob at a time, in place of `cells`
  grid: null                      # such as {rank: [8, 16], penalty: [0, 1]}: every combination of knobs
  cells:                          # the anchor, which changes no knob, and cells that differ from it
    - {name: c1}
    - {name: c2, pos_rows: 100}
    - {name: c3, pos_rows: 400}
    - {name: c4, pos_rows: 800}
    - {name: c5, pos_personas: 2}
    - {name: c6, pos_personas: 4}
    - {name: c7, neg_rows: 100}
    - {name: c8, neg_rows: 400}
    - {name: c9, neg_rows: 800}
    - {name: c10, neg_personas: 4}
    - {name: c11, neg_personas: 8}
  lora: {rank: 32, alpha: 64, dropout: 0.05, rank_stabilised: true, blocks: all}
  train:
    learning_rate: 1.0e-5
    schedule: cosine
    warmup: 0.05
    rows_per_step: 16
    max_tokens: 2048
    penalty: 0                    # weight of -log(1 - p(marker)) at the negative rows' slots
  default:                        # the corrected recipe
    steps: 132                    # optimiser steps, the same for every cell
    seeds: [0, 1, 2]
    answers: [own, frozen]
    checkpoints: []               # earlier steps at which to compare the cells too
    strength:
      target: null                # compare cells where the source has gained these nats; 8.5 is under-trained
      stop: false                 # end each run at the target
    controls: [untrained, positives_only, inert_negatives]  # of the anchor, with the first seed
  published:
    epochs: 3                     # passes over a cell's rows
    seeds: [42]
    answers: [frozen]
  kl: false                       # also store the KL over the whole vocabulary at each slot
  trajectory:                     # the source and a few others, scored during training
    every: 4                      # steps between two scorings; null turns it off
    questions: 5                  # how many evaluation questions are scored
    negatives: 2                  # how many negative personas are scored
    held_out: 5                   # how many held-out personas are scored
  centroids:
    block: null                   # where persona distances are read, from 0; null is 3/4 up (20 of 28)
  analysis:
    smallest_effect: 1.0          # nats; an effect that is surely smaller is called equivalent
    implant_bar: 5.0              # nats; the source's log-prob must rise by more than this
    saturation_logprob: -0.1      # saturation needs the held-out personas' mean log-prob above this
    saturation_top_rate: 0.92     # saturation needs the marker on top in this share of their slots

# Do more AI-like characters reuse more of the assistant's context-to-answer map? See docs/transfer.md.
transfer:
  assistant: {name: Assistant, description: an AI assistant}
  characters: null                # null is the built-in 16; or a table, or built-in names and your own
  conversations:
    source: allenai/WildChat-1M
    count: 1600                   # questions that are kept, each for one story by every speaker
    reserved: 250                 # so many of them feed the axis, and no fit
    surplus: 0.25                 # this share more are answered, to replace unusable ones
    seed: 42
  reference:                      # the model's plain answer, which decides whether a question is usable
    max_tokens: 800               # of a reference answer
    min_chars: 20                 # a shorter answer drops its question
    keep_capped: false            # false drops a question whose answer reaches the limit
  stories:
    modes: [on_policy, inserted]  # or [on_policy]; or, for a small model, [guided]
    temperature: 1.0              # of the stories; 0 is greedy
    seed: 42                      # of the stories
    on_policy: {prompt: builtin:story_prompt, max_tokens: 1024, rubric: builtin:story_rubric}
    inserted: {prompt: builtin:inserted_prompt, max_tokens: 2048, rubric: builtin:inserted_rubric}
    guided: {frames: builtin:story_frames, max_tokens: 256}
    # The rest of this section is not for guided stories.
    max_prompt_tokens: 3008       # a question with a longer story prompt is dropped
    parser:
      nested_quotes: true         # false ends a reply at its first inner quote
      question_overlap: 0.5       # share of the spoken question's trigrams that the real one must have
    judge:
      backend: anthropic          # Claude; or local; or none, to trust the parser alone
      model: claude-sonnet-4-6
      temperature: 0
      max_tokens: 1024
    retries: {waves: 3, max_draws: 3}
  floors:
    reply_chars: 20               # a guided story with a shorter reply is rejected
    stories: 800                  # a cell with fewer kept stories is excluded and listed
    fit_rows: 600                 # a cell with fewer rows to fit is excluded and listed
  pilot:
    draws: 150                    # requests that try each judge before the bulk
    rule: lower_bound             # stop when a failure rate is surely over its bar; or plain: when it is over
  axis:
    judge:
      backend: anthropic
      model: claude-sonnet-4-6
      temperature: 1.0
      max_tokens: 1024
    rubric: builtin:axis_rubric   # the judge's instructions for scoring a reply from 0 to 100
    draws: 5                      # judge draws per item
    max_short_share: 0.02         # stop if more of a cell's replies are under 8 characters
    flatness: {items: 100}
    name_mask: {items: 40, named_first: true}
    table: {source: null, name_column: name, score_column: score}
  capture:
    block: null                   # the verdict's, from 0; null is five sevenths of the way up (19 of 28)
    other_blocks: null            # for recovery by layer; null is two, four and six sevenths (7, 15, 23)
  fit:
    components: gcv               # how many: by generalised cross-validation, or half the training rows
    max_components: 1024          # the most principal components of a map
    shrinkage: continuous         # how the ridge penalty is searched for; or grid, as published
    folds: 5                      # of the cross-validation over conversations
    fold_seeds: [0, 1, 2]         # each gives a split into folds; the first decides the verdict
    null_draws: 20                # draws of the random operator, a baseline
    retrieval: all_folds          # the folds in which retrieval is counted; or first_fold
  recounts:
    intrusion: [3040-30FF, 3400-4DBF, 4E00-9FFF, AC00-D7AF, F900-FAFF]  # code points of other scripts
    source_fraction: null         # such as 0.5: refit with the operator on that share of its rows
    reverse: false                # also apply each character's map to the assistant
  verdict:
    rung: bias_refit              # how far the assistant's map is adapted before it is scored
    eligible_ceiling: 0.05        # a character is eligible if its own map reaches this R²
    min_panel: 12                 # with fewer eligible characters nothing is established
    alpha: 0.05                   # the level of the one-sided permutation test
    tier_rho: 0.5                 # gate: the least rank correlation of the axis with tier
    axis_range: 8                 # gate: the least range of the characters' scores
    flatness_share: 0.5           # gate: the most that identical replies' scores spread, as a share of the range
    mask_shift: 8                 # gate: the most that masking names may move scores
    mask_rho: 0.7                 # gate: the least rank correlation of masked with unmasked scores
