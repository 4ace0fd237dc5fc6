"""Files and hub sets in, typed rows out.

A row's way starts in `sources.read_rows`, and has three steps:

1. `folders` finds the files behind `--data`.
2. `files` reads each as `Record`s, which are values by column, with one of the `parsers`.
3. `layouts` chooses the reader that makes rows of a file's records: `questions` or `summaries`
   for a user's own file, whose roles `columns` finds; or that of a public set.

What a step skipped or had to decide goes into the source's `Readout`, which commands print.
"""
