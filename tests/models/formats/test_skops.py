import numpy as np
import pytest
import skops.io
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from reportgen.errors import InputError
from reportgen.models.loading import load_model
from tests.models.support import CHURN, CUSTOMERS, assert_same, pipeline, saved

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "last",
    [
        ensemble.RandomForestClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=3),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        GridSearchCV(LogisticRegression(), {"C": [1, 2]}, scoring="f1", cv=2),
        CalibratedClassifierCV(SGDClassifier(), cv=2),
        KNeighborsClassifier(),
        MLPClassifier(3, max_iter=3),
    ],
)
def test_ordinary_models_need_no_trust(last, tmp_path):
    estimator = pipeline(last).fit(CUSTOMERS, CHURN)
    model = load_model(saved(tmp_path, estimator, "model.skops", skops.io.dumps))
    assert model.origin.version_mismatch is None
    assert_same(tmp_path, model, estimator, CUSTOMERS)


def test_other_names_need_trust(tmp_path):
    estimator = pipeline().fit(CUSTOMERS, CHURN)
    estimator.extra_ = np.save
    path = saved(tmp_path, estimator, "model.skops", skops.io.dumps)
    with pytest.raises(InputError, match=r"numpy\.save.*--trust"):
        load_model(path)
    assert_same(tmp_path, load_model(path, trust=True), estimator, CUSTOMERS)
