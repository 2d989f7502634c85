"""Mailing a signed document."""
