"""One adapter for each kind of saved model."""
