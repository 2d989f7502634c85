"""The second process of a RenderWorker. Messages are pickles, over standard input and output."""

import gc
import os
import pickle
import shutil
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import IO, NoReturn

from reportgen.render import assembly
from reportgen.render.worker.warm_up import warm_up


def main() -> None:
    gc.disable()  # a sixth of the time, in a process that lives for seconds
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    requests, replies = _take_over(0, "rb"), _take_over(1, "wb")
    scratch = tempfile.tempdir = tempfile.mkdtemp(prefix="reportgen-")  # for WeasyPrint's fonts
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox, scratch), daemon=True).start()
    try:
        _serve(inbox, replies)
    finally:
        _leave(scratch)


def _serve(inbox: SimpleQueue[bytes], replies: IO[bytes]) -> None:
    writer = ThreadPoolExecutor(max_workers=1)  # a full pipe must not hold up the PDF

    def reply(message: object) -> None:
        writer.submit(replies.write, pickle.dumps(message))
        writer.submit(replies.flush)

    wants_pdf, templates = pickle.loads(inbox.get())
    warm_up(wants_pdf, templates, idle=inbox.empty)
    from reportgen.render.page import Page

    while True:
        page = Page(pickle.loads(inbox.get()), templates)
        if wants_pdf:
            reply(page.drawings)
            reply(assembly.pdf(page, lambda: pickle.loads(inbox.get())))
        else:
            reply(assembly.html(page))


def _take_over(descriptor: int, mode: str) -> IO[bytes]:
    """Move a pipe out of the libraries' reach.

    A stray print would corrupt a reply, and on Windows, loading a DLL waits for any pending read
    of standard input.
    """
    pipe = os.fdopen(os.dup(descriptor), mode)
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return pipe


def _listen(requests: IO[bytes], inbox: SimpleQueue[bytes], scratch: str) -> None:
    """Read at all times, so that the parent never blocks and its end is noticed at once.

    Each message is bytes that hold a pickle: opening it here would import beside the main thread.
    """
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        _leave(scratch)


def _leave(scratch: str) -> NoReturn:
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
