"""The typed, versioned result of an evaluation."""
