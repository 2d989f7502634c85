"""Number formats, and the catalogues that hold every word of a report."""
