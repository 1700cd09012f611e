"""The app on this machine, in a thread beside the watcher."""

import socket
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from woodqc.errors import WoodqcError
from woodqc.service.handler import Handler
from woodqc.web.app import create_app
from woodqc.web.gate import Identify, by_password, is_loopback, on_this_machine

_POLL_SECONDS = 0.2
_SHORTEST_PASSWORD = 12


def running(
    handler: Handler, host: str, port: int, password: str | None = None, certificate: Path | None = None
) -> AbstractContextManager[str]:
    return hosting(create_app(handler, _identify(host, password), _POLL_SECONDS), host, port, certificate)


@contextmanager
def hosting(app: FastAPI, host: str, port: int, certificate: Path | None = None) -> Iterator[str]:
    """Gives the page's address. Port 0 takes any that is free."""
    config = uvicorn.Config(
        app,
        http="h11",
        loop="asyncio",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        ssl_certfile=certificate,
    )
    config.load()
    with _listen(host, port) as listener:
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            scheme, name = "https" if certificate else "http", f"[{host}]" if ":" in host else host
            yield f"{scheme}://{name}:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)


def _identify(host: str, password: str | None) -> Identify:
    if password and len(password) >= _SHORTEST_PASSWORD:
        return by_password(password)
    if is_loopback(host) and not password:
        return on_this_machine
    raise WoodqcError(
        f"To serve with a password, as any address but loopback needs, set WOODQC_PASSWORD to at least "
        f"{_SHORTEST_PASSWORD} characters."
    )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise WoodqcError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer waits 40 ms for an ACK.
    return listener
