"""The formats that hold any Python object: a model, a bundle or a fitted part."""

from reportgen.models.files import damaged
from reportgen.models.formats.registry import LoadContext, ModelFormat
from reportgen.models.formats.skops import read_schema


class ObjectFormat(ModelFormat):
    """Its files are read under the guard, in an environment that matches their libraries."""

    def read(self, data: bytes, context: LoadContext, guarded: bool = False) -> object:
        """What a file holds. `guarded` keeps the guard on in spite of --trust."""
        return context.place.reader.read(data, isinstance(self, SkopsFormat), guarded)

    def library_evidence(self, data: bytes) -> bytes:
        """The bytes of a file that tell which libraries saved it."""
        return data


class PickleFormat(ObjectFormat):
    title = "pickle or joblib"
    signature = rb"\x80[\x02-\x05]|ccopy_reg\n|\(dp\d+\n|\(lp\d+\n|\}q\x00|c[\w.]+\n\w+\n[p(q]"
    mlflow_flavour = "sklearn"


class SkopsFormat(ObjectFormat):
    title = library = extra = "skops"
    archive_member = "schema.json"

    def library_evidence(self, data: bytes) -> bytes:
        try:
            return read_schema(data)
        except Exception as error:
            raise damaged(error) from error
