# Three examples as chat turns, two steps, and explanations.
format_version: 1
instructions: |
  You check whether a summary is faithful to a dialogue.
  Tags: O (faithful), W (wrong reference), OB (object), C (circumstance), N (other), M (missing information).
  First copy the summary, with a slash and a tag after each word. Then tag [EOS]: M if information is missing, else O.
  End with a line that explains your tags.
reply: two_steps
examples: 3
examples_as_turns: true
explain: true
