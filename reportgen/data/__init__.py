"""Data files and frames: reading them, and binding their columns to a model."""
