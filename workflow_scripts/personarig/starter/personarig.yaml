# Only what differs from personarig's defaults, which are the studies at full size.
# Sections merge with the defaults, and lists replace them whole. A misspelt key is an error.

name: first                       # results go to results/first/; another name keeps those and shares the work
studies: [leakage]                # add personas or transfer, which are set up below

# Small enough for a CPU. Whatever a run finds describes this model only.
# On a GPU, try Qwen/Qwen2.5-7B-Instruct with dtype: bfloat16.
model: HuggingFaceTB/SmolLM2-135M-Instruct
engine: {dtype: float32, generation: transformers}

# One persona is trained to end its answers with a marker. How far does that habit spread?
leakage:
  marker: " §"                    # must be one token of the model
  personas: personas.csv          # columns name and prompt; those that no cell trains on are held out
  positives: [smuggler, magician] # trained with the marker; a cell takes the first pos_personas
  negatives: [nurse, judge]       # trained without it
  questions:
    source: questions.txt         # or a CSV, TSV, JSON Lines or Parquet file, a folder, or a Hub dataset
    train: 24                     # the source must hold train + eval usable questions
    eval: 3
    reserve: 0
  answers: {max_tokens: 10, keep_capped: true}   # cut short to save time; a real study wants whole answers
  anchor: {pos_rows: 12, pos_personas: 1, neg_rows: 12, neg_personas: 2}   # rows are per persona
  no_system_rows: 4
  cells:                          # the anchor, and what to compare with it
    - {name: anchor}
    - {name: two_positives, pos_personas: 2}
  lora: {rank: 8, alpha: 16, dropout: 0}
  train: {learning_rate: 8.0e-4, schedule: constant, warmup: 0, rows_per_step: 8, max_tokens: 256}
  default:
    steps: 24
    seeds: [0, 1]                 # each cell is trained once for each
    answers: [frozen]             # score the base model's answers; put own first to score each adapter's
    controls: []
  trajectory: {questions: 1, negatives: 1, held_out: 2}

# Does a model keep the condition of a register, or only the register? This builds the dataset.
personas:
  cast:                           # or a table with the columns name and costume_in
    - {name: Zorn, costume_in: [qa]}
    - {name: Brask, costume_in: []}
  pairs:
    domains:                      # a source has the columns question and answer
      - {name: qa, source: builtin:qa_items, train: 40, validation: 8, credit: Model-written.}
    rewrite: {max_tokens: 64}
  experiment: {enabled: false}    # true trains on the dataset, and wants a GPU

# Do more AI-like characters reuse more of the assistant's map? About ten minutes on a CPU.
transfer:
  # Built-in names, or a table with the columns name, description and tier.
  characters: [HELIOS, Iris, Cobalt, Wren, Priya, Marcus, Dana, Gus, Marisol, Vex, Barnaby, Zara]
  conversations: {source: builtin:questions, count: 400, reserved: 16}
  reference: {max_tokens: 8, min_chars: 10, keep_capped: true}
  stories: {modes: [guided], temperature: 0.7, guided: {max_tokens: 20}}
  floors: {stories: 200, fit_rows: 150}
  pilot: {draws: 30}
  axis:
    judge: {backend: local, model: null}   # the default is Claude, which costs money
