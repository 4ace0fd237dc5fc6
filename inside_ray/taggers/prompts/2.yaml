# Tags inline after each word, and two examples.
format_version: 1
instructions: |
  You check whether a summary is faithful to a dialogue.
  Tags: O (faithful), W (wrong reference), OB (object), C (circumstance), N (other), M (missing information).
  Copy the summary with a slash and a tag after each word, and end with [EOS]/O or [EOS]/M.
reply: inline
examples: 2
examples_as_turns: false
explain: false
