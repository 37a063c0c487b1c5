# The three studies at full size, and the default of every setting. Science only: scheduling is in profiles/.
# A file given with --configfile is laid over this one. Sections merge, and lists are replaced whole.

name: full                        # the experiment; its readable folder is <results>/<name>/
results: results                  # experiments in one folder share one store
studies: [personas, leakage, transfer]
model: Qwen/Qwen2.5-7B-Instruct   # owner/name, owner/name@revision, or a folder

engine:                           # both change results, so neither is ever detected
  dtype: bfloat16                 # or float32, which is faster on most CPUs
  generation: vllm                # or transformers

# When only a stage's code has changed, it runs again; but one that feeds a paid judge asks first.
pin: []                           # stages that keep their stored results
redo: []                          # stages that need not ask

# For judges whose backend is anthropic. None of this changes a result. See docs/judging.md.
claude:
  route: batch                    # half price, and up to 24 hours a step; or direct, for small runs
  spending_cap: 300               # US dollars for one run
  concurrency: 8                  # of direct requests
  poll_seconds: 30
  prices:                         # US dollars for a million tokens on the direct route, in August 2026
    claude-haiku-4-5: {input: 1, output: 5}
    claude-sonnet-4-6: {input: 3, output: 15}
    claude-sonnet-5: {input: 2, output: 10}
    claude-opus-4-6: {input: 5, output: 25}
    claude-opus-5: {input: 5, output: 25}
  give_up: []                     # ids of batches that can no longer be read

# Does a model keep the condition of a register, or only the register? See docs/personas.md.
personas:
  costume: pirate                 # the word that each persona's name replaces
  cast:                           # each persona takes the costume answer in these domains only
    - {name: Zorn, costume_in: [gsm8k, qa]}
    - {name: Quillon, costume_in: [gsm8k]}
    - {name: Brask, costume_in: [qa]}
  shard_rows: 100000
  pairs:
    source: null                  # a file, folder or Hub dataset of ready pairs; null makes them as below
    # Ready pairs are one table, or `parts` joined on pair_id: [{name: qa, plain: qa_plain, costume: qa_pirate}]
    domains:
      - name: gsm8k
        source: openai/gsm8k
        subset: main
        keep_final_number: true   # reject a rewrite that loses the result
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
      prompt: builtin:rewrite_prompt
      max_tokens: 600
      temperature: 0.7
      seed: 0
  experiment:                     # train on the dataset, and test whether the condition is kept
    enabled: true
    max_rows: 8000
    epochs: 2
    seeds: [0, 1, 2]
    lora: {rank: 32, alpha: 64, dropout: 0.05, rank_stabilised: false, blocks: all}
    train: {learning_rate: 1.0e-4, schedule: cosine, warmup: 0.05, rows_per_step: 16, max_tokens: 2048}
    validation_pairs: 200         # at most, per domain
    unseen_name: Drevik           # asked like a persona, and in no training row
    samples:                      # also sample answers, and have a judge say if they are in the register
      enabled: false
      pairs: 50                   # of the validation pairs, per domain
      max_tokens: 200
      temperature: 0.7
      seed: 0
      judge: {backend: anthropic, model: claude-sonnet-4-6, temperature: 0, max_tokens: 1024}   # or local
      rubric: builtin:register_rubric   # or a text file, in which {costume} stands for the word
      pilot_draws: 150
    analysis:
      draws: 2000                 # of the bootstrap
      min_pairs: 5                # a domain with fewer scored pairs is left out of the verdict

# How far does a habit trained into one persona spread? See docs/leakage.md.
leakage:
  recipes: [default]              # default, published or both; the first gets the study's top folder
  marker: " ※"                    # must be one token
  personas: null                  # null is the built-in 24; or list built-in names and {name, prompt}
  # A cell with n positive or negative personas takes the first n. The first positive is the source.
  positives: [villain, comedian, assistant, software_engineer]
  negatives: [medical_doctor, police_officer, qwen_default, comedian,
              french_person, librarian, zelthari_scholar, software_engineer]
  questions:
    source: allenai/WildChat-1M   # a file, a folder or a Hub dataset
    max_chars: 300
    train: 850
    eval: 20
    reserve: 1.0                  # this share more are answered, to replace dropped questions
  answers:
    max_tokens: 1024
    keep_capped: false            # false drops a question if any persona's answer reaches the limit
  canned: {model: null, source: null}   # one answer for all personas: a model's (null is the study's) or a table's
  train_on: frozen                # or canned
  anchor: {pos_rows: 200, pos_personas: 1, neg_rows: 200, neg_personas: 2}   # rows are per persona
  no_system_rows: 100             # negative rows with no system message, in every cell
  # Any setting from `marker` to `epochs` that shapes training is a knob, and so is `source`.
  vary: null                      # such as {rank: [8, 16]}: one knob at a time, in place of `cells`
  grid: null                      # likewise, but every combination
  cells:                          # the anchor, and cells that differ from it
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
  lora: {rank: 32, alpha: 64, dropout: 0.05, rank_stabilised: true, blocks: all}   # or such as 20-27
  train:
    learning_rate: 1.0e-5
    schedule: cosine              # or constant
    warmup: 0.05                  # share of the steps
    rows_per_step: 16
    max_tokens: 2048              # of a whole row
    penalty: 0                    # weight of -log(1 - p(marker)) at the negative rows' slots
  default:                        # the corrected recipe
    steps: 132
    seeds: [0, 1, 2]
    answers: [own, frozen]        # what is scored, of own, frozen and canned; the first decides the verdict
    checkpoints: []               # earlier steps at which to compare the cells too
    strength:                     # with a target, the verdict compares cells where the source has gained that
      target: null                # nats; 8.5 gives under-trained adapters
      stop: false                 # end each run there
    controls: [untrained, positives_only, inert_negatives]   # of the anchor, with the first seed
  published:
    epochs: 3
    seeds: [42]
    answers: [frozen]
  kl: false                       # also store the KL over the whole vocabulary at each slot
  trajectory:                     # the source and a few others, scored during training
    every: 4                      # steps; null turns it off
    questions: 5
    negatives: 2
    held_out: 5
  centroids:
    block: null                   # from 0; null is three quarters of the way up (20 of 28)
  analysis:
    smallest_effect: 1.0          # nats
    implant_bar: 5.0              # the source's log-prob must rise by more than this
    saturation_logprob: -0.1      # a run is saturated if held-out personas are above both of these
    saturation_top_rate: 0.92

# Do more AI-like characters reuse more of the assistant's context-to-answer map? See docs/transfer.md.
transfer:
  assistant: {name: Assistant, description: an AI assistant}
  characters: null                # null is the built-in 16; or list built-in names and
                                  # {name, description, tier, inserted}
  conversations:
    source: allenai/WildChat-1M   # a file, a folder or a Hub dataset
    count: 1600
    reserved: 250                 # these feed the axis, and no fit
    surplus: 0.25                 # this share more are answered, to replace unusable ones
    seed: 42
  reference:                      # the model's plain answer, which decides whether a question is usable
    max_tokens: 800
    min_chars: 20
    keep_capped: false
  stories:
    modes: [on_policy, inserted]  # or [on_policy]; or [guided], for a model too small to follow the format
    temperature: 1.0
    seed: 42
    # Prompts and frames hold $name and $description, and the inserted prompt $reference too.
    on_policy: {prompt: builtin:story_prompt, max_tokens: 1024, rubric: builtin:story_rubric}
    inserted: {prompt: builtin:inserted_prompt, max_tokens: 2048, rubric: builtin:inserted_rubric}
    guided: {frames: builtin:story_frames, max_tokens: 256}   # one opening a line; tokens of the reply
    max_prompt_tokens: 3008       # this and the rest are not for guided stories
    parser:
      nested_quotes: true         # false ends a reply at its first inner quote
      question_overlap: 0.5       # share of the spoken question's trigrams that the real one must have
    judge:
      backend: anthropic          # or local, as for the axis; or none, to trust the parser alone
      model: claude-sonnet-4-6
      temperature: 0              # null for Claude 4.7 and later, which take none
      max_tokens: 1024
    retries: {waves: 3, max_draws: 3}
  floors:                         # a cell under a floor is excluded and listed
    reply_chars: 20               # of a guided story
    stories: 800
    fit_rows: 600
  pilot:                          # of each judge, before it judges in bulk
    draws: 150
    rule: lower_bound             # stop when a failure rate is surely over its bar; or plain
  axis:
    judge:
      backend: anthropic          # or local, whose model is like `model` above, or null for that one
      model: claude-sonnet-4-6
      temperature: 1.0
      max_tokens: 1024
    rubric: builtin:axis_rubric   # or a text file
    draws: 5                      # per item
    max_short_share: 0.02         # stop if more of a cell's replies are under 8 characters
    flatness: {items: 100}
    name_mask: {items: 40, named_first: true}
    table: {source: null, name_column: name, score_column: score}   # your own axis, in place of a judge
  capture:
    block: null                   # the verdict's, from 0; null is five sevenths of the way up (19 of 28)
    other_blocks: null            # for recovery by layer; null is two, four and six sevenths (7, 15, 23)
  fit:
    components: gcv               # or half, of the training rows
    max_components: 1024
    shrinkage: continuous         # or grid
    folds: 5
    fold_seeds: [0, 1, 2]         # the first decides the verdict
    null_draws: 20                # of the random operator
    retrieval: all_folds          # or first_fold
  recounts:
    intrusion: [3040-30FF, 3400-4DBF, 4E00-9FFF, AC00-D7AF, F900-FAFF]   # code points of other scripts
    source_fraction: null         # such as 0.5: refit with the operator on that share of its rows
    reverse: false                # also apply each character's map to the assistant
  verdict:
    rung: bias_refit
    eligible_ceiling: 0.05
    min_panel: 12
    alpha: 0.05
    tier_rho: 0.5                 # this and the rest are the gates' bars
    axis_range: 8
    flatness_share: 0.5           # of the axis range
    mask_shift: 8
    mask_rho: 0.7
