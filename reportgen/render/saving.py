"""What the cheapest threshold saves, where the user gave the cost of each error."""

from reportgen.record.base import Estimate
from reportgen.record.message import Quantity
from reportgen.record.sections.threshold import OperatingPoint, TradeOff
from reportgen.text import numbers
from reportgen.text.messages import gettext as _


def saving(trade_off: TradeOff | None) -> str | None:
    """A sentence on the cost of errors at the model's own threshold and at the cheapest one.

    The saving is the difference of the two figures as shown, so that a reader's sum agrees.
    """
    if trade_off is None or trade_off.costs is None:
        return None
    pairs = [(part.own, part.chosen) for part in trade_off.parts if part.chosen.cost_per_1000]
    if trade_off.points:
        own = next((point for point in trade_off.points if point.aim == "own"), None)
        pairs = [(own, trade_off.chosen)] if trade_off.chosen else []
    now, then = _total([own for own, chosen in pairs]), _total([chosen for own, chosen in pairs])
    if then is None:
        return None
    if now is None:
        return _("Errors would cost {cost:with_interval} per 1,000 cases.", cost=then)
    places = max(numbers.decimals(cost, cost) for cost in (now, then))
    now, then = (cost.model_copy(update={"places": places}) for cost in (now, then))
    before, after = (round(cost.value or 0, places) for cost in (now, then))
    costs = _(
        "Errors cost {now:with_interval} today, and would cost {then:with_interval}.",
        now=now,
        then=then,
    )
    if after >= before:
        return _("Changing the threshold saves nothing per 1,000 cases. {costs}", costs=costs)
    saved = Quantity(value=before - after, unit="target", places=places)
    facts = {"saved": saved, "share": (before - after) / before, "costs": costs}
    if now.low is not None and then.high is not None and then.high < now.low:
        return _(
            "Changing the threshold saves about {saved} per 1,000 cases ({share:percent}). {costs}",
            **facts,
        )
    return _(
        "Changing the threshold may save about {saved} per 1,000 cases ({share:percent}), but "
        "that is not certain. {costs}",
        **facts,
    )


def _total(points: list[OperatingPoint | None]) -> Quantity | None:
    """The cost of one point with its interval, or the sum over several. None if any is unknown."""
    costs = [(point and point.cost_per_1000) or Estimate(value=None) for point in points]
    if not costs or any(cost.value is None for cost in costs):
        return None
    if len(costs) == 1:
        return Quantity(value=costs[0].value, low=costs[0].low, high=costs[0].high, unit="target")
    return Quantity(value=sum(cost.value or 0 for cost in costs), unit="target")
