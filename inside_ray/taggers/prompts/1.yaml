# Tag names, one example, and the tags as a separate string.
format_version: 1
instructions: |
  You check whether a summary is faithful to a dialogue.
  Tags: O (faithful), W (wrong reference), OB (object), C (circumstance), N (other), M (missing information).
  Reply with one tag for each word of the summary, and a last one, O or M, for its end.
reply: separate
examples: 1
examples_as_turns: false
explain: false
