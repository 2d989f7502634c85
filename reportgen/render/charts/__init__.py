"""Plots: how they are described, styled and drawn."""
