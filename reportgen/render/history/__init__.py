"""The documents of a release history."""
