"""Evaluate a saved model and write the report that says whether it can ship."""
