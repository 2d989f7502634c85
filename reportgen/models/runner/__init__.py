"""Running a model in another Python environment, behind proxies that act like its objects.

`process`, `proxies` and `packages` run in reportgen. `__main__`, `server` and `legacy` run in the
model's environment, and `wire` and `tables` on both sides: these five keep to Python 3.7.
"""
