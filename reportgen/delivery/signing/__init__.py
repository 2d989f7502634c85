"""Adding PAdES signatures to a PDF, and reading them."""
