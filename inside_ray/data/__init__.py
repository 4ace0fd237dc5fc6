"""Files and hub sets in, typed rows out."""
