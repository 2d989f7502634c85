"""Which messages sum up the operating points."""

from statistics import fmean

from reportgen.record.base import MetricInfo
from reportgen.record.message import Quantity, Term, Text
from reportgen.record.sections.threshold import OperatingPoint, PartTradeOff
from reportgen.text import numbers
from reportgen.text.messages import msg, quantity

Definitions = dict[str, MetricInfo]
FEW_FLAGGED = 20
CLEAR_SHORTFALL = 0.05


def counted(count: int, noun: str) -> Text:
    """A number of classes or labels."""
    if noun == "class":
        return msg("threshold.classes", count=count)
    return msg("threshold.labels", count=count)


def answer(points: list[OperatingPoint], chosen: OperatingPoint | None, infos: Definitions) -> Text:
    if chosen is None or chosen.aim == "own":
        return _advice(chosen, next(point for point in points if point.aim == "best_f1"), infos)
    if chosen.threshold is None:
        return _unreachable(chosen)
    facts = {"threshold": _threshold(chosen), "figures": _figures(chosen, infos)}
    if chosen.aim == "given":
        return msg("threshold.given", **facts)
    if chosen.apparent and not chosen.apparent.tp + chosen.apparent.fp:
        return msg("threshold.flag_nothing")
    if _fell_short(chosen):
        return msg("threshold.fell_short", goal=_goal(chosen), **facts)
    if chosen.confidence:
        return msg("threshold.promised", goal=_goal(chosen), confidence=chosen.confidence, **facts)
    return msg("threshold.chosen", goal=_goal(chosen), **facts)


def notes(points: list[OperatingPoint], chosen: OperatingPoint | None, weighted: bool) -> list[str]:
    found: list[str] = []
    if points[0].aim == "own" and points[0].threshold is None:
        found.append(msg("threshold.no_single_threshold"))
    f1 = {point.aim: point.metrics["f1"].value for point in points}
    if (best := f1["best_f1"]) is not None and max(v or 0 for v in f1.values()) > best + 0.005:
        found.append(msg("threshold.best_f1_overtaken"))
    if chosen and (seen := chosen.apparent) and seen.tp and seen != chosen.counts:
        precision, recall = (seen.tp / (seen.tp + errors) for errors in (seen.fp, seen.fn))
        found.append(msg("threshold.apparent", precision=precision, recall=recall))
    if chosen is None or chosen.target is None or chosen.counts is None:
        return found
    key = chosen.aim.removeprefix("min_")
    measured = chosen.metrics[key]
    if measured.value is not None and measured.value < chosen.target and not _fell_short(chosen):
        found.append(msg("threshold.just_under", metric=Term(term=key.capitalize())))
    flagged = chosen.counts.tp + chosen.counts.fp
    if not weighted and 0 < flagged < FEW_FLAGGED:
        found.append(msg("threshold.few_flagged", count=flagged))
    return found


def answer_for_parts(parts: list[PartTradeOff], noun: str, infos: Definitions) -> Text:
    first, term = parts[0].chosen, Term(term=noun)
    if first.target is not None:
        return _goal_for_parts(parts, noun)
    measured = [part for part in parts if part.chosen.counts]
    if not measured:
        return msg("threshold.parts_too_small", noun=term)
    subject = msg("threshold.one_for_each", noun=term)
    if first.aim == "given":
        subject = msg("threshold.given_for_all", threshold=_threshold(first))
    facts = {"subject": subject, "parts": counted(len(measured), noun)}
    new, own = [part.chosen for part in measured], [part.own for part in measured if part.own]
    if first.aim == "min_cost":
        now = msg("threshold.against_now", now=_cost(own)) if own else ""
        return msg("threshold.parts_cost", cost=_cost(new), against=now, **facts)
    f1 = [quantity(_mean(points, "f1"), infos["f1"], 2) for points in (new, own) if points]
    now = msg("threshold.against_now", now=f1[1]) if own else ""
    return msg("threshold.parts_f1", f1=f1[0], against=now, **facts)


def _goal_for_parts(parts: list[PartTradeOff], noun: str) -> Text:
    goal, these = _goal(parts[0].chosen), counted(len(parts), noun)
    only = msg("threshold.one_part", noun=Term(term=noun), name=parts[0].name)
    held = [part.chosen for part in parts if part.chosen.metrics["precision"].value is not None]
    if not held:
        where = msg("threshold.any_part", parts=these) if len(parts) > 1 else only
        return msg("threshold.parts_unreachable", goal=goal, where=where)
    facts = {"goal": goal, "precision": _mean(held, "precision"), "recall": _mean(held, "recall")}
    if len(held) < len(parts):
        return msg("threshold.some_parts_reach", reached=len(held), parts=these, **facts)
    every = msg("threshold.all_parts", parts=these) if len(parts) > 1 else only
    return msg("threshold.parts_reach", parts=every, **facts)


def _advice(own: OperatingPoint | None, best: OperatingPoint, infos: Definitions) -> Text:
    """With no goal: the model's own point, and whether moving it would clearly raise F1."""
    at = _threshold(best) if best.counts else None
    if own is None:
        if at is None:
            return msg("threshold.too_few_positives")
        return msg("threshold.best_f1", threshold=at, figures=_figures(best, infos))
    place = msg("threshold.as_it_stands")
    if own.threshold is not None:
        place = msg("threshold.at_its_own", threshold=_threshold(own))
    facts = {"place": place, "figures": _figures(own, infos)}
    now, then = own.metrics["f1"], best.metrics["f1"]
    if at is None:
        return msg("threshold.own", **facts)
    if then.low is None or then.low <= (now.value or 0):
        return msg("threshold.keep", **facts)
    places = numbers.decimals(then, infos["f1"])
    before, after = (quantity(f1.value or 0, infos["f1"], places) for f1 in (now, then))
    return msg("threshold.move", threshold=at, before=before, after=after, **facts)


def _unreachable(point: OperatingPoint) -> Text:
    goal = _goal(point)
    if point.in_sample and (at := _threshold(point.in_sample)) is not None:
        if point.chosen_on == "validation":
            return msg("threshold.only_on_validation", goal=goal, threshold=at)
        return msg("threshold.only_on_test", goal=goal, threshold=at)
    if point.best_possible is None:
        return msg("threshold.cannot_choose", goal=goal)
    assert point.target is not None
    places = next((n for n in range(6) if round(point.best_possible, n + 2) < point.target), 6)
    best = Quantity(value=point.best_possible, unit="share", perfect=1, places=places)
    return msg("threshold.unreachable", goal=goal, best=best)


def _goal(point: OperatingPoint) -> Text:
    if point.target is None:
        return msg("threshold.goal_cost")
    target = Quantity(value=point.target, unit="share")
    if point.aim == "min_precision":
        return msg("threshold.goal_precision", target=target)
    return msg("threshold.goal_recall", target=target)


def _threshold(point: OperatingPoint) -> float | None:
    """The point's threshold. A whole one is an int, so that it shows no decimal."""
    at = point.threshold
    return int(at) if at is not None and at.is_integer() and abs(at) < 1e16 else at


def _fell_short(point: OperatingPoint) -> bool:
    """Whether the rows that did not choose the threshold fall clearly short of its target."""
    if point.target is None or point.counts is None:
        return False
    measured = point.metrics[point.aim.removeprefix("min_")]
    if measured.value is None or measured.high is None:
        return True
    return measured.high < point.target or measured.value < point.target - CLEAR_SHORTFALL


def _figures(point: OperatingPoint, infos: Definitions) -> Text:
    if point.counts is None:
        return msg("threshold.no_figures")
    if point.metrics["precision"].value is None:
        return msg("threshold.none_flagged")
    precision, recall = (quantity(point.metrics[k], infos[k]) for k in ("precision", "recall"))
    return msg("threshold.figures", precision=precision, recall=recall)


def _mean(points: list[OperatingPoint], key: str) -> float:
    return fmean(point.metrics[key].value or 0 for point in points)


def _cost(points: list[OperatingPoint]) -> float:
    """The total cost per 1,000 cases, to a whole number or three significant digits."""
    total = sum(point.cost_per_1000.value or 0 for point in points if point.cost_per_1000)
    return round(total) if total >= 100 else float(f"{total:.3g}")
