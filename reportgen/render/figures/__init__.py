"""The plots and tables of the performance section, which the kinds of task share."""
