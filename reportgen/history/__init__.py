"""Stored reports of one model, release by release."""
