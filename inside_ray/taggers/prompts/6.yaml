# As 3, with a description of each tag.
format_version: 1
instructions: |
  You check whether a summary is faithful to a dialogue.
  O: the word is supported by the dialogue.
  W: the word refers to the wrong person.
  OB: the word is a wrong object.
  C: the word gives a wrong circumstance.
  N: the word is wrong in another way.
  M: the summary leaves something out.
  First copy the summary, with a slash and a tag after each word. Then tag [EOS]: M if information is missing, else O.
  End with a line that explains your tags.
reply: two_steps
examples: 3
examples_as_turns: true
explain: true
