"""What a user can say about a data file, where the file itself leaves doubt."""

import io
from dataclasses import dataclass

from reportgen.errors import InputError

_NAMED_SEPARATORS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
}


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a table.

    None leaves a choice to the file.
    """

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    header: bool | None = None
    # For models that take columns by position, to which a repeated name means nothing.
    number_repeats: bool = False

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _NAMED_SEPARATORS.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise InputError(
                    f"--separator takes one character, or 'tab' or 'space', not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"--date-order takes dmy or mdy, not {self.date_order!r}.")
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except LookupError:
                raise InputError(
                    f"--encoding takes a name such as utf-8 or cp1252, not {self.encoding!r}."
                ) from None
