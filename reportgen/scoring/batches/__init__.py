"""Scoring a table batch by batch, in bounded memory."""
