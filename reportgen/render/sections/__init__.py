"""One module per section: `plots(report)` lists its plots, `context(report)` feeds its partial."""
