"""What a fitted estimator says of its inputs, outputs and structure."""
