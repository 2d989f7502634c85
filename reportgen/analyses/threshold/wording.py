"""What the operating points say, in sentences."""

from statistics import fmean

from reportgen.record.base import MetricInfo
from reportgen.record.sections.threshold import OperatingPoint, PartTradeOff, spell
from reportgen.text import numbers

Definitions = dict[str, MetricInfo]
FEW_FLAGGED = 20
CLEAR_SHORTFALL = 0.05


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


def answer(
    points: list[OperatingPoint], chosen: OperatingPoint | None, definitions: Definitions
) -> str:
    best = next(point for point in points if point.aim == "best_f1")
    if chosen is None or chosen.aim == "own":
        return _advice(chosen, best, definitions)
    if chosen.threshold is None:
        return _unreachable(chosen)
    at = spell(chosen.threshold)
    if chosen.aim == "given":
        return f"At the given threshold of {at}, {_figures(chosen, definitions)}."
    if chosen.apparent and not chosen.apparent.tp + chosen.apparent.fp:
        return "At these costs it is cheapest to flag no case at all."
    if _fell_short(chosen):
        return (
            f"A threshold of {at} reaches {_goal(chosen)} only on the rows that chose it: "
            f"on others, {_figures(chosen, definitions)}."
        )
    if chosen.confidence:
        return (
            f"For {_goal(chosen)} on new rows, with {chosen.confidence:.0%} confidence, set the "
            f"threshold to {at}: {_figures(chosen, definitions)}."
        )
    return f"For {_goal(chosen)}, set the threshold to {at}: {_figures(chosen, definitions)}."


def notes(points: list[OperatingPoint], chosen: OperatingPoint | None, weighted: bool) -> list[str]:
    found = []
    if points[0].aim == "own" and points[0].threshold is None:
        found.append("The model's own decisions follow no single threshold on its scores.")
    f1 = {point.aim: point.metrics["f1"].value for point in points}
    if f1["best_f1"] is not None and any(
        (value or 0) > f1["best_f1"] + 0.005 for value in f1.values()
    ):
        found.append(
            "The best F1 was the best on the rows that chose it; on others, another point is ahead."
        )
    if chosen and chosen.apparent and chosen.apparent.tp and chosen.apparent != chosen.counts:
        seen = chosen.apparent
        precision, recall = (
            numbers.percent(seen.tp / (seen.tp + n), 1) for n in (seen.fp, seen.fn)
        )
        found.append(
            "Applied to the very rows that chose it, the chosen threshold gives a precision of "
            f"{precision} and a recall of {recall}."
        )
    if chosen is None or chosen.target is None or chosen.counts is None:
        return found
    key = chosen.aim.removeprefix("min_")
    measured = chosen.metrics[key]
    if measured.value is not None and measured.value < chosen.target and not _fell_short(chosen):
        found.append(f"The measured {key} is just under the goal, by no more than chance.")
    flagged = chosen.counts.tp + chosen.counts.fp
    if not weighted and 0 < flagged < FEW_FLAGGED:
        found.append(f"The chosen point rests on only {numbers.count(flagged, 'flagged row')}.")
    return found


def answer_for_parts(parts: list[PartTradeOff], noun: str, definitions: Definitions) -> str:
    first = parts[0].chosen
    these = numbers.count(len(parts), noun, plural(noun))
    if first.target is not None:
        only = f"{noun} {parts[0].name}"
        points = [part.chosen for part in parts]
        held = [point for point in points if point.metrics["precision"].value is not None]
        if not held:
            where = f"any of the {these}" if len(parts) > 1 else only
            return f"No threshold can be relied on for {_goal(first)} in {where}."
        precision, recall = (numbers.percent(_mean(held, key)) for key in ("precision", "recall"))
        failed = len(parts) - len(held)
        every = f"all {these}" if len(parts) > 1 else only
        scope = f"{len(held):,} of {these}" if failed else every
        return (
            f"Thresholds set for {_goal(first)} give a mean precision of {precision} and recall "
            f"of {recall} over {scope}{'; it is out of reach for the rest' if failed else ''}."
        )

    measured = [part for part in parts if part.chosen.counts]
    if not measured:
        return f"There are too few rows of each {noun} to both choose and measure a threshold."
    these = numbers.count(len(measured), noun, plural(noun))
    subject = f"A threshold for each {noun}"
    if first.aim == "given" and first.threshold is not None:
        subject = f"The given threshold of {spell(first.threshold)}"
    new, own = [part.chosen for part in measured], [part.own for part in measured if part.own]
    if first.aim == "min_cost":
        now = f", against {_cost(own)} now" if own else ""
        return f"{subject} costs {_cost(new)} per 1,000 cases over {these}{now}."

    def f1(points: list[OperatingPoint]) -> str:
        return numbers.number(_mean(points, "f1"), definitions["f1"], 2)

    now = f", against {f1(own)} now" if own else ""
    return f"{subject} gives a mean F1 of {f1(new)} over {these}{now}."


def _advice(own: OperatingPoint | None, best: OperatingPoint, definitions: Definitions) -> str:
    """With no goal: the model's own point, and whether moving it would clearly raise F1."""
    at = None if best.threshold is None or best.counts is None else spell(best.threshold)
    if own is None:
        if at is None:
            return "There are too few positive rows to both choose and measure a threshold."
        return f"F1 is best at a threshold of {at}, where {_figures(best, definitions)}."
    place = (
        "As it stands" if own.threshold is None else f"At its threshold of {spell(own.threshold)}"
    )
    now, then = own.metrics["f1"], best.metrics["f1"]
    opening = f"{place}, {_figures(own, definitions)}"
    if at is None or then.low is None or then.low <= (now.value or 0):
        return f"{opening}; no other threshold clearly improves F1." if at else f"{opening}."
    places = numbers.decimals(then, definitions["f1"])
    before, after = (numbers.number(f1.value or 0, definitions["f1"], places) for f1 in (now, then))
    return f"{opening}; moving it to {at} would lift F1 from {before} to {after}."


def _unreachable(point: OperatingPoint) -> str:
    if point.in_sample and point.in_sample.threshold is not None:
        rows = "the validation rows" if point.chosen_on == "validation" else "these rows"
        return (
            f"No threshold can promise {_goal(point)} on new rows; "
            f"{spell(point.in_sample.threshold)} reaches it on {rows} alone."
        )
    if point.best_possible is None:
        return f"No threshold can be chosen for {_goal(point)}, as no validation row is positive."
    assert point.target is not None
    places = next(
        (n for n in range(6) if round(point.best_possible, n + 2) < point.target),
        6,
    )
    best = numbers.percent(point.best_possible, places)
    return f"No threshold reaches {_goal(point)}: the most that any gives is {best}."


def _goal(point: OperatingPoint) -> str:
    if point.target is None:
        return "the lowest cost"
    return f"{point.target * 100:.10g}% {point.aim.removeprefix('min_')}"


def _fell_short(point: OperatingPoint) -> bool:
    """Whether rows that had no say in the threshold fall clearly short of its target."""
    if point.target is None or point.counts is None:
        return False
    measured = point.metrics[point.aim.removeprefix("min_")]
    if measured.value is None or measured.high is None:
        return True
    return measured.high < point.target or measured.value < point.target - CLEAR_SHORTFALL


def _figures(point: OperatingPoint, definitions: Definitions) -> str:
    if point.counts is None:
        return "too few rows are positive to say what it would give on new ones"
    if point.metrics["precision"].value is None:
        return "no case is flagged"
    precision, recall = (
        numbers.value(point.metrics[key], definitions[key]) for key in ("precision", "recall")
    )
    return f"precision is {precision} and recall {recall}"


def _mean(points: list[OperatingPoint], key: str) -> float:
    return fmean(point.metrics[key].value or 0 for point in points)


def _cost(points: list[OperatingPoint]) -> str:
    total = sum(point.cost_per_1000.value or 0 for point in points if point.cost_per_1000)
    return f"{total:,.0f}" if total >= 100 else f"{total:.3g}"
