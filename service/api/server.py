"""Runs the REST application on a port."""

import os
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from alerts.errors import TriageError
from service.config.settings import Settings

DRAIN_SECONDS = 20


def listen(host: str, port: int) -> socket.socket:
    """Take the port before any slow start-up, so that one in use is reported at once."""
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family)
    except (socket.gaierror, UnicodeError):
        raise TriageError(f"cannot listen on {host}: there is no such host") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise TriageError(f"cannot listen on {host} port {port}: {cause}") from None
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, settings: Settings) -> str:
    host, port = listener.getsockname()[:2]
    scheme = "https" if settings.tls_cert else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, settings: Settings) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        try:
            config.load()
        except OSError as error:
            raise TriageError(f"TRIAGE_TLS_CERT and TRIAGE_TLS_KEY: {error.strerror}") from None
        super().__init__(config)

    def run_until_stopped(self, listener: socket.socket, on_ready: Callable[[], None]) -> None:
        """Returns after SIGINT or SIGTERM, or once `should_exit` is set."""
        if threading.current_thread() is threading.main_thread():
            # uvicorn raises the signal again when it is done, which would skip the worker's drain.
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self.handle_exit)
        on_ready()
        self.run([listener])
