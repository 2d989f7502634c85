"""From the record to documents. Importing this is cheap: the libraries load when needed."""

from reportgen.render.assembly import Documents, documents

__all__ = ["Documents", "documents"]
