"""Rows in time: their blocks, their periods, decay, and the naive forecast."""
