"""One small adapter for each kind of model that is not a scikit-learn estimator."""
