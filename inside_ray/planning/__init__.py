"""From the settings and the data's first pass to a `Plan`: all that is decided before a model loads."""
