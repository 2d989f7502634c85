"""The runner's start: `python __main__.py BYTECODE LIFELINE`, with requests on standard input.

LIFELINE is a pipe that closes when reportgen ends, however it ends. This file has no annotations,
so that any Python can read it and say that it is too old.
"""

import os
import signal
import sys
import types
import warnings


def _watch(lifeline):  # type: ignore[no-untyped-def]
    """End the runner, and all that it started, once the lifeline closes.

    A process does the waiting, as a thread could not while native code holds the interpreter.
    """
    if os.fork():
        os.close(lifeline)
        return
    os.close(0)
    os.close(1)
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def _mount(folder):  # type: ignore[no-untyped-def]
    """Make reportgen's shared modules importable, and nothing else of its environment."""
    name = "reportgen.models.runner"
    while name:
        package = sys.modules[name] = types.ModuleType(name)
        package.__path__ = [folder]
        name, folder = name.rpartition(".")[0], os.path.dirname(folder)  # noqa: PTH120


def _cache_bytecode(folder):  # type: ignore[no-untyped-def]
    """Compiling triples the start-up. If the environment has not been, keep the result outside."""
    from importlib.util import find_spec

    numpy = find_spec("numpy")
    if numpy is None:
        sys.exit("NumPy is not installed there")
    compiled = numpy.cached and os.path.exists(numpy.cached)  # noqa: PTH110
    if folder and not compiled and hasattr(sys, "pycache_prefix"):
        sys.pycache_prefix, sys.dont_write_bytecode = folder, False


def main():  # type: ignore[no-untyped-def]
    if sys.version_info < (3, 7):  # noqa: UP036
        sys.exit("it is Python " + sys.version.split()[0] + ", and 3.7 or later is needed")
    here = os.path.dirname(os.path.realpath(__file__))  # noqa: PTH120
    sys.path[:] = [place for place in sys.path if os.path.realpath(place) != here]
    if sys.argv[2]:
        _watch(int(sys.argv[2]))
    # Whatever a model prints or reads must not touch the messages.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    warnings.simplefilter("ignore")
    _cache_bytecode(sys.argv[1])
    del sys.argv[1:]
    _mount(here)
    from reportgen.models.runner.server import serve

    serve(requests, replies)


if __name__ == "__main__":
    main()
