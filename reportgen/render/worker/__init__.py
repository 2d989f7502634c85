"""Rendering in a second process, which loads its libraries while the model is scored."""
