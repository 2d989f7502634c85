"""An open table, whatever its format, and the batches in which it is read."""
