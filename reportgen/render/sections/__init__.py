"""The plots and variables of those partials that need some. outline.py lists them."""
