"""Tables, model files, and the binding of columns to a model."""
