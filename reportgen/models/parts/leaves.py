"""Telling from a deep tree's leaves that some rows include all of those it was fitted to.

Each leaf records how many training rows it holds. Those rows fill every leaf again, while as many
new rows leave a good share of the small ones short.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betainc

from reportgen.models.adjusted import innermost
from reportgen.models.formats.estimator import EstimatorModel
from reportgen.models.inspection.structure import final, is_a
from reportgen.models.parts.ranges import estimator_of, prepared_rows
from reportgen.models.protocol import Model
from reportgen.models.quiet import QUIET

# Where new rows would leave 20 leaves short, chance leaves 2 or fewer once in a million times.
_FEWEST_EXPECTED, _MOST_OF_EXPECTED = 20, 0.1


def has_leaves(model: Model) -> bool:
    """Whether it ends in a scikit-learn tree or forest."""
    if not isinstance(innermost(model), EstimatorModel):
        return False
    return is_a(final(estimator_of(model)), "BaseForest", "BaseDecisionTree")


def holds_training_rows(model: Model, features: pd.DataFrame) -> bool:
    """Whether the leaves show it. False says nothing of the rows."""
    core = innermost(model)
    if not (isinstance(core, EstimatorModel) and has_leaves(model)):
        return False
    try:
        with QUIET:
            last, rows = core.last_step(prepared_rows(model, features))
            return _fills_leaves(last.estimators_[0] if is_a(last, "BaseForest") else last, rows)
    except Exception:  # such as a step that only resamples, or a wrapper around the forest
        return False


def _fills_leaves(estimator: Any, rows: Any) -> bool:
    tree = estimator.tree_
    sizes, is_leaf = np.asarray(tree.n_node_samples), np.asarray(tree.children_left) < 0
    reached = np.asarray(estimator.apply(rows))
    short = (np.bincount(reached, minlength=len(sizes)) < sizes)[is_leaf].sum()
    # A leaf of k rows has a Gamma(k + 1) share of new rows, whose count is negative binomial.
    held = sizes[is_leaf]
    expected = betainc(held + 1, held, sizes[0] / (sizes[0] + len(reached))).sum()
    return bool(expected >= _FEWEST_EXPECTED and short <= _MOST_OF_EXPECTED * expected)
