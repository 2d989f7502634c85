"""A small model and its rows, for the tests of data as it is kept."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from reportgen.data.columns import ColumnSpec
from reportgen.data.selection import columns
from reportgen.errors import InputError
from reportgen.inputs.sources import open_sources
from reportgen.options import names, parse_options

_random = np.random.default_rng(0)
X = pd.DataFrame(_random.normal(size=(60, 2)).round(3), columns=["a", "b"], index=range(500, 560))
Y = (X.a - X.b + _random.normal(size=60)).round(3).rename("price")
IDS = pd.Series([f"secret-{row}" for row in X.index], X.index, name="customer_id")
MODEL = LinearRegression().fit(X, Y)
UNNAMED = LinearRegression().fit(X.to_numpy(), Y)
MAE = pytest.approx(np.abs(MODEL.predict(X) - Y).mean())


def write(name, *parts, index=False, **options):
    pd.concat(parts, axis=1).to_csv(name, index=index, **options)
    return name


def opened(data, model=MODEL, **options):
    """The data sets of an evaluation, and its options."""
    return open_sources(model, data, parse_options(options))[1:]


def frame(data, wanted):
    specs = [ColumnSpec(name) for name in wanted]
    batches = [batch for _, table in data.tables() for batch in table.read(specs)]
    return pd.concat([pd.concat(batch.columns, axis=1, keys=wanted) for batch in batches])


def targets(data, model=MODEL, **options):
    """The true values of the test rows, by column."""
    datasets, options = opened(data, model, **options)
    wanted = columns(datasets["test"].head, names(options.target), "--target")
    return frame(datasets["test"], wanted).to_dict("list")


def refused(data, model=MODEL, **options):
    with pytest.raises(InputError) as caught:
        targets(data, model, **options)
    assert "secret" not in str(caught.value)
    return str(caught.value)
