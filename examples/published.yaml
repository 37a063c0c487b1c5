# The published settings, where they differ from the defaults. The rubrics and prompts are our own, and the
# published judge, Claude Sonnet 4.5, is retired. LMSYS is gated: accept its licence and log in to the Hub.
name: published

leakage:
  recipes: [published]

transfer:
  conversations: {source: lmsys/lmsys-chat-1m}
  stories:
    parser: {nested_quotes: false, question_overlap: 0}
  pilot: {rule: plain}
  axis:
    name_mask: {named_first: false}
  capture: {block: 19, other_blocks: []}
  fit: {components: half, shrinkage: grid, fold_seeds: [0], null_draws: 2, retrieval: first_fold}
  recounts: {reverse: true}
