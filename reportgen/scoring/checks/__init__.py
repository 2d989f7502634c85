"""Refusals of outputs and inputs that would give a wrong figure."""
