"""Checking a stored report against its signatures, its files and a fresh evaluation."""
