"""Every metric, declared once, as arithmetic over arrays."""
