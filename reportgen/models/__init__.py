"""Saved models, loaded behind one interface. The only place that unpickles."""

from reportgen.models.files import digest

__all__ = ["digest"]
