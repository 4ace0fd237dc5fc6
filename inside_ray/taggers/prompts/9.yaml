# As 8, with sharper descriptions.
format_version: 1
instructions: |
  You check whether a summary is faithful to a dialogue.
  O: the dialogue supports the word, even if it says it in other words. Most words are O.
  W: a name or pronoun that stands where another person belongs. Never a time or a place.
  OB: a thing that is given, bought, made or acted on, where the dialogue has another thing.
  C: a date, time, duration or place that differs from the dialogue's. Never a person.
  N: any other error: a wrong verb, tense or negation, or a plan told as a fact.
  M: only on [EOS], when the outcome of the dialogue or its main point is left out.
  First copy the summary, with a slash and a tag after each word. Then tag [EOS]: M if information is missing, else O.
reply: two_steps
examples: 3
examples_as_turns: true
explain: false
