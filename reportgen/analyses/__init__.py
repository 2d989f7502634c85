"""One module per question that the report answers."""
