"""Opening everything that an evaluation is given, and recording where it came from."""
