"""Putting a report on disk, signing it, verifying it and mailing it."""
