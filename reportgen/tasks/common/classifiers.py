"""What the kinds of classification share: metrics for each class, and phrases of the answer."""

from reportgen.metrics.labels.classification import f1, jaccard, precision, recall
from reportgen.metrics.scores.ranking import average_precision, roc_auc
from reportgen.metrics.shape import true_rows
from reportgen.record.message import Quantity
from reportgen.tasks.kind import Parts, Results
from reportgen.text.messages import msg

EACH_CLASS = Parts(
    "class",
    (precision, recall, f1, jaccard, roc_auc, average_precision),
    ("precision", "recall", "f1", "roc_auc", "average_precision"),
    true_rows,
)


def per_100(share: float | None) -> Quantity:
    """A share as a number out of 100, which reads 0 or 100 only when it is exactly that."""
    amount = 100 * (share or 0)
    return Quantity(value=amount, unit="target", perfect=100 * (amount > 50), places=0)


def ranking_answer(auc: float | None, subject: str) -> str:
    if auc is None:
        return msg("performance.no_ranking")
    return msg("performance.ranking", subject=subject, pairs=per_100(auc))


def several_targets_answer(results: Results, noun: str) -> str:
    """How often each target is right, and all at once. `noun` is a message, in the plural."""
    metrics, count = results.test.metrics, len(results.predictions.outputs)
    wrong = metrics["hamming_loss"].value
    if wrong is None:
        return ranking_answer(metrics["roc_auc_macro"].value, msg("performance.a_label"))
    return msg(
        "performance.several_targets",
        right=per_100(1 - wrong),
        noun=noun,
        every=msg("performance.both") if count == 2 else msg("performance.all", number=count),
        exact=per_100(metrics["subset_accuracy"].value),
    )
