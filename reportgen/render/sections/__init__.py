"""One module per section, with any of `plots`, `context` and `answer`: see outline.Section."""
