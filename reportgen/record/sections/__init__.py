"""The result of each analysis."""
