"""A worker process. Tasks come pickled on stdin, and their outcomes leave on stdout."""

import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's business
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a plug-in prints must not get among the outcomes
    tasks = queue.SimpleQueue[Any]()
    from .tasks import perform

    def listen() -> None:
        """The pipe closes when the command ends, however it ends. So no worker outlives it."""
        try:
            while True:
                tasks.put(pickle.load(inbox))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(perform(tasks.get()), outbox)
        sys.stdout.flush()
        outbox.flush()


if __name__ == "__main__":
    serve()
