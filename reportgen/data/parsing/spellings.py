"""How single cells spell numbers, truth and absence. The patterns suit both re and Arrow."""

import re

# What pandas.read_csv takes for a missing value.
MISSING = frozenset(
    {"#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"}
    | {"<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)
# Among numbers or dates, where they can mean nothing else, in lower case.
MISSING_FOLDED = frozenset({"", "nat", "\\n"} | {marker.lower() for marker in MISSING})
# Those that only programs write. People also name things NA, None or null.
NEVER_LABELS = MISSING - {"N/A", "NA", "NULL", "None", "n/a", "null"}
BOOLEANS = {"true": True, "false": False}
# The usual ways of writing no and yes, in lower case.
OPPOSITES = (
    *(("0", "1"), ("-1", "1"), ("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y")),
    *(("negative", "positive"), ("neg", "pos"), ("absent", "present")),
)

GROUP_SPACES = " '\u2019\u00a0\u202f\u2009"


def _number(decimal: str, group: str) -> str:
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+"
        rf"|[1-9][0-9]{{0,2}}(?:[{GROUP_SPACES}][0-9]{{3}})+"
    )
    if group == ",":
        whole += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
    digits = rf"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return rf"^[-+−]?(?:(?:{digits})(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"


# By decimal mark.
NUMBER = {".": _number(".", ","), ",": _number(",", ".")}
# A number under either mark, with a different value under each.
TWO_WAY_NUMBER = r"^[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}$"

_ANY_NUMBER = re.compile("|".join(NUMBER.values()))


def is_number(cell: str) -> bool:
    return _ANY_NUMBER.match(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING_FOLDED
