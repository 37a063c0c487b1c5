# Is the effect of more negative personas the same whichever persona is the source?
name: several_sources
studies: [leakage]

leakage:
  positives: [villain, wizard, lawyer, kindergarten_teacher]
  grid:
    source: [villain, wizard, lawyer, kindergarten_teacher]
    neg_personas: [2, 8]
