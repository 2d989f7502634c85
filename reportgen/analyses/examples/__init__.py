"""The worst-predicted rows, for users who ask for them."""
