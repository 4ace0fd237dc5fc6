"""The networks under the taggers: from a source and a text to figures for each word."""
