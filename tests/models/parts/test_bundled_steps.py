"""One file that holds a model and several transformers."""

import pytest
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from reportgen.errors import InputError
from tests.models.support import CHURN, NUMBERS, assert_same, reload

ARRAY = NUMBERS.to_numpy()
SCALER = StandardScaler().fit(ARRAY)
MODEL = LogisticRegression().fit(SCALER.transform(ARRAY), CHURN)


@pytest.mark.parametrize("pack", [dict, lambda parts: tuple(parts.values())])
@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        ([StandardScaler(), PCA(1)], ARRAY),
        ([SimpleImputer(), StandardScaler()], NUMBERS),
        ([SimpleImputer(), PolynomialFeatures(), StandardScaler(), PCA(3)], NUMBERS),
    ],
)
def test_several_steps_that_join_up_in_one_order_only(steps, rows, pack, tmp_path):
    whole = make_pipeline(*steps, LogisticRegression()).fit(rows, CHURN)
    model = reload(tmp_path, pack(dict(reversed(whole.steps))))
    assert_same(tmp_path, model, whole, NUMBERS, rows)


def test_steps_that_join_up_in_two_orders_are_told_how_to_go_on(tmp_path):
    with pytest.raises(InputError, match=r"in which order.*--preprocess"):
        reload(tmp_path, (MODEL, SCALER, SimpleImputer().fit(ARRAY)))
