"""Numbers as readers see them: rounded to what the interval supports, never to perfection."""

import math

from reportgen.record.base import Estimate, MetricInfo

UNDEFINED = "undefined"
_MINUS = "−"
_MOST_DECIMALS = 12


def decimals(estimate: Estimate, info: MetricInfo) -> int:
    """How many decimals of the displayed number the interval supports. May be negative."""
    scale = _scale(info)
    if estimate.low is not None and estimate.high is not None and estimate.high > estimate.low:
        # The last digit shown is between a thirtieth and a third of the interval's width.
        supported = -math.floor(math.log10((estimate.high - estimate.low) * scale / 3))
    elif estimate.value:
        supported = 2 - math.floor(math.log10(abs(estimate.value) * scale))
    else:
        supported = 0
    if info.unit == "share":
        return min(max(supported, 0), 3)
    if info.unit == "score":
        return min(max(supported, 2), 5)
    # A lone digit, as in 50,000, reads as a guess, so such a value gets a second.
    return supported + (0 < abs(estimate.value or 0) < 10.0 ** (1 - supported))


def number(value: float, info: MetricInfo, places: int, *, signed: bool = False) -> str:
    """One value of a metric, with more decimals where rounding would make it look perfect."""
    scale = _scale(info)
    shown = value * scale
    if abs(round(shown, places)) >= 1e9 or (shown and places > _MOST_DECIMALS):
        return _scientific(shown, places, signed)
    perfect = _perfect(info)
    # On a scale with no unit, a difference this small is the rounding of floats.
    noise = 0 if info.unit == "target" else 1e-14
    if signed and abs(value) > noise:
        # Which side of zero a difference lies on decides conclusions, so it must show.
        places = next((p for p in range(places, places + 3) if round(shown, p)), places)
    elif perfect is not None and not signed and abs(value - perfect) > noise:
        limit = min(max(places, 0) + 4, _MOST_DECIMALS)
        while round(shown, places) == perfect * scale:
            if places >= limit:
                return _just_short_of(perfect * scale, shown, places, info)
            places += 1
    return _digits(shown, places, signed) + _suffix(info)


def value(estimate: Estimate, info: MetricInfo) -> str:
    """The estimate alone: "85%"."""
    if estimate.value is None:
        return UNDEFINED
    return number(estimate.value, info, decimals(estimate, info))


def interval(estimate: Estimate, info: MetricInfo, *, signed: bool = False) -> str:
    """The interval alone: "78% to 90%", or nothing where there is none."""
    if estimate.low is None or estimate.high is None:
        return ""
    places = decimals(estimate, info)
    low, high = (number(end, info, places, signed=signed) for end in (estimate.low, estimate.high))
    return f"{low} to {high}"


def with_interval(estimate: Estimate, info: MetricInfo) -> str:
    """Both: "85% (78% to 90%)"."""
    ends = interval(estimate, info)
    return f"{value(estimate, info)} ({ends})" if ends else value(estimate, info)


def change(estimate: Estimate, info: MetricInfo) -> str:
    """A difference between two values of a metric: "+3.1 points (+0.4 to +5.9)"."""
    if estimate.value is None:
        return UNDEFINED
    text = number(estimate.value, info, decimals(estimate, info), signed=True)
    ends = interval(estimate, info, signed=True).replace("%", "")
    unit = " point" if text[1:] == "1%" else " points"
    return text.replace("%", unit) + (f" ({ends})" if ends else "")


def percent(share: float, places: int = 0) -> str:
    """A plain share, which reads 0% or 100% only when it is exactly that."""
    while 0 < share < 1 and round(share * 100, places) in (0, 100) and places < _MOST_DECIMALS:
        places += 1
    return f"{share * 100:.{places}f}%"


def count(amount: float, noun: str, plural: str | None = None) -> str:
    """An amount with its noun: "1 row", "1,500 rows"."""
    return f"{amount:,.0f} {noun if round(amount) == 1 else plural or noun + 's'}"


def listing(names: list[str], most: int = 5) -> str:
    """Names in a sentence: "a, b and c", or "a, b and 7 more"."""
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def in_sentence(label: str) -> str:
    """A metric's label in the middle of a sentence: "recall", but "ROC AUC" and "Brier score"."""
    first = label.split(" ")[0]
    ordinary = first[1:].islower() and first.replace("-", "").isalpha() and first not in _NAMES
    return label[0].lower() + label[1:] if ordinary else label


_NAMES = {"Brier", "Hamming", "Jaccard", "Matthews", "Pearson", "Poisson", "Spearman"}


def _scale(info: MetricInfo) -> int:
    return 100 if info.unit == "share" else 1


def _suffix(info: MetricInfo) -> str:
    return "%" if info.unit == "share" else ""


def _perfect(info: MetricInfo) -> float | None:
    return {"higher": info.highest, "lower": info.lowest, "zero": None}[info.direction]


def _digits(shown: float, places: int, signed: bool = False) -> str:
    rounded = round(shown, places) + 0.0  # adding zero turns -0.0 into 0.0
    sign = "+" if signed and rounded else ""
    return f"{rounded:{sign},.{max(places, 0)}f}".replace("-", _MINUS)


def _scientific(shown: float, places: int, signed: bool) -> str:
    supported = min(max(math.floor(math.log10(abs(shown))) + places, 1), 6)
    mantissa, exponent = f"{shown:{'+' if signed else ''}.{supported}e}".split("e")
    return f"{mantissa}e{int(exponent)}".replace("-", _MINUS)


def _just_short_of(perfect: float, shown: float, places: int, info: MetricInfo) -> str:
    step = 10.0**-places
    side, bound = (">", perfect - step) if shown < perfect else ("<", perfect + step)
    return side + _digits(bound, places) + _suffix(info)
