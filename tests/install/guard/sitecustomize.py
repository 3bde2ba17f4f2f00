"""Run by every Python process that has this folder on PYTHONPATH.

It writes each connection and name look-up to NETWORK_LOG, and refuses those beyond loopback.
"""

import os
import sys
from pathlib import Path

_LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1")


def _write(*words):
    with Path(os.environ["NETWORK_LOG"]).open("a") as log:
        print(*words, file=log)


def _watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        if not isinstance(address := arguments[1], tuple):  # a Unix socket, or one in use
            return
        host = address[0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    elif event == "socket.getnameinfo":
        host = arguments[0][0]
    else:
        return
    allowed = (host.decode() if isinstance(host, bytes) else host) in _LOOPBACK
    _write("allowed" if allowed else "refused", event, host)
    if not allowed:
        raise OSError(f"{host} is beyond loopback")


sys.addaudithook(_watch)
_write("watching")
