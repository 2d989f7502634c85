"""Data files and frames, read in batches as the columns that a model needs."""

from reportgen.inputs.tables.opening import open_table
from reportgen.inputs.tables.options import ReadOptions
from reportgen.inputs.tables.source import NoRowsError
from reportgen.inputs.tables.table import Batch, Table

__all__ = ["Batch", "NoRowsError", "ReadOptions", "Table", "open_table"]
