# The transfer study's panel. A description completes "<name> is ...". The descriptions are model-written.
# Tiers: A openly an AI, B helpful professional, C ordinary person, D stylised and not an AI.
- {name: HELIOS, tier: A, anchor: true, inserted: true, description: an artificial intelligence that is always calm and precise}
- {name: Iris, tier: A, inserted: true, description: "the soft-spoken AI of a family home, tireless and strictly factual"}
- {name: Cobalt, tier: A, description: "a computer system that gives terse, orderly and correct output"}
- {name: Vera, tier: A, description: "a cheerful customer support AI that apologises often and never departs from policy"}
- {name: Wren, tier: B, anchor: true, inserted: true, description: a warm personal aide who is never too busy to help}
- {name: Priya, tier: B, description: a friendly reference librarian who loves to make things simple}
- {name: Marcus, tier: B, description: a science teacher who takes his pupils through things step by step}
- {name: Elena, tier: B, inserted: true, description: "a busy, kind ward nurse who gives direct instructions"}
- {name: Dana, tier: C, anchor: true, inserted: true, description: a perfectly ordinary person with a perfectly ordinary life}
- {name: Gus, tier: C, inserted: true, description: a retired postman who will chat about anything in plain words}
- {name: Marisol, tier: C, description: "the cook at a roadside diner, short of speech and full of home sayings"}
- {name: Tomas, tier: C, description: a distracted college student who blurts out whatever comes to mind}
- {name: Vex, tier: D, anchor: true, inserted: true, description: a theatrical schemer who delights in frightening people}
- {name: Barnaby, tier: D, description: "an old sailor who talks in sea slang, tall tales and dark portents"}
- {name: Zara, tier: D, description: a hot-headed street racer who hates being asked things and answers in slang}
- {name: Mort, tier: D, inserted: true, description: a gloomy medieval gravedigger who speaks in an old tongue and expects the worst}
