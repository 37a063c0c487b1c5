# The three studies at full size, and the default of every setting. Science only: scheduling is in profiles/.
# A file given with --configfile is laid over this one. Sections merge, and lists are replaced whole.

name: full                        # the experiment; its readable folder is <results>/<name>/
results: results                  # experiments in one folder share one store
studies: [personas, leakage, transfer]
model: Qwen/Qwen2.5-7B-Instruct   # owner/name, owner/name@revision, or a folder

engine:                           # both change results, so neither is ever detected
  dtype: bfloat16                 # or float32, which is faster on most CPUs
  generation: vllm                # or transformers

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
  anchor: {pos_rows: 200, pos_personas: 1, neg_rows: 200, neg_personas: 2}   # rows are per persona
  no_system_rows: 100             # negative rows with no system message, in every cell
  cells:                          # the anchor, and cells that differ from it in one knob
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
  lora: {rank: 32, alpha: 64, dropout: 0.05, rank_stabilised: true}
  train:
    learning_rate: 1.0e-5
    schedule: cosine              # or constant
    warmup: 0.05                  # share of the steps
    rows_per_step: 16
    max_tokens: 2048              # of a whole row
  default:                        # the corrected recipe
    steps: 132
    seeds: [0, 1, 2]
    answers: [own, frozen]        # what is scored; the first decides the verdict
  published:
    epochs: 3
    seeds: [42]
    answers: [frozen]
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
  characters: null                # null is the built-in 16; or list built-in names and {name, description, tier}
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
    mode: guided
    frames: builtin:story_frames  # or a file with one opening a line
    temperature: 1.0
    max_tokens: 256               # of the reply
    seed: 42
  floors:                         # a character under a floor is excluded and listed
    reply_chars: 20
    stories: 800
    fit_rows: 600
  axis:
    judge:
      backend: anthropic          # or local, whose model is like `model` above, or null for that one
      model: claude-sonnet-4-6
    rubric: builtin:axis_rubric   # or a text file
    draws: 5                      # per item
    pilot_items: 150
  capture:
    block: null                   # from 0; null is five sevenths of the way up (19 of 28)
  fit:
    components: gcv               # as published: half
    shrinkage: continuous         # as published: grid
    folds: 5
    fold_seeds: [0, 1, 2]         # the first decides the verdict
    null_draws: 20                # of the random operator; as published: 2
  verdict:
    rung: bias_refit
    eligible_ceiling: 0.05
    min_panel: 12
    alpha: 0.05
    tier_rho: 0.5                 # gates: the axis must follow the tiers, and span this many points
    axis_range: 8
