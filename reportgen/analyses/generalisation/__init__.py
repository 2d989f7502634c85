"""Does the model generalise? Its training figures against its test figures, with no refit."""
