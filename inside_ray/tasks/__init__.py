"""The kinds of work that a run does. Each builds its components from the settings, and owns its table."""
