"""Ending the command soon after Ctrl+C, SIGTERM or a refusal, whatever it is doing."""

import os
import signal
import socket
import threading
import time

GRACE_SECONDS = 1.5
SHOW_CURSOR = "\x1b[?25h"


def end_soon_after_signals(exit_code: int) -> None:
    """Both signals raise KeyboardInterrupt, which lets a run tidy up.

    Python raises it only between its own instructions, and one call of a model can take minutes.
    The wake-up descriptor is written at once, so a thread that reads it can end the process.
    Files are written atomically, and so are whole or absent after that too.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    reading, writing = socket.socketpair()  # Windows takes no pipe for this
    writing.setblocking(False)
    signal.set_wakeup_fd(writing.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while reading.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
            pass
        time.sleep(GRACE_SECONDS)
        try:
            os.write(2, f"{SHOW_CURSOR * os.isatty(2)}Stopped without waiting.\n".encode())
        finally:
            os._exit(exit_code)

    threading.Thread(target=watch, daemon=True).start()


def end_soon(exit_code: int) -> None:
    """Python would wait for a table that is still being read, and that nobody now needs."""
    timer = threading.Timer(GRACE_SECONDS, os._exit, [exit_code])
    timer.daemon = True
    timer.start()
