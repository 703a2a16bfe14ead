"""Puts the service together and runs it."""

import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

import uvicorn

from streamkern.service import limits
from streamkern.service.engine.engine import Engine
from streamkern.service.engine.templates import Defaults
from streamkern.service.log import log, log_to_stderr
from streamkern.service.mqtt.bridge import Bridge
from streamkern.service.mqtt.options import MqttOptions
from streamkern.service.web.app import App
from streamkern.service.web.connection import Connection
from streamkern.service.web.guard import is_loopback
from streamkern.smoother.config import Config


@dataclass(frozen=True)
class ServerOptions:
    data: Path
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    config: Callable[[], Config] = Config  # reads the settings
    retain: float | None = None  # seconds
    max_streams: int = limits.STREAMS
    tls_cert: Path | None = None
    tls_key: Path | None = None
    mqtt: MqttOptions | None = None
    sample: bool = False


def serve(options: ServerOptions) -> None:
    """Run until SIGINT or SIGTERM."""
    if not options.token and not is_loopback(options.host):
        raise ValueError(
            f"other machines could reach {options.host!r}: set STREAMKERN_TOKEN to a secret first"
        )
    log_to_stderr()
    # uvicorn passes the signal on once it has stopped, and the database should be closed after that.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there are settings to change
    with ExitStack() as running, suppress(KeyboardInterrupt):
        engine = running.enter_context(
            Engine(
                options.data,
                Defaults(options.config()),
                retain=options.retain,
                max_streams=options.max_streams,
            )
        )
        if sys.platform != "win32":
            _on_hangup(lambda: engine.changes.follow(lambda: Defaults(options.config())))
            _allow_many_connections()
        server = uvicorn.Server(_config(App(engine, options.token), options))
        listener = running.enter_context(_listen(options.host, options.port))
        if options.mqtt:
            running.enter_context(Bridge(engine, options.mqtt).running())
        if options.sample:
            from streamkern.service.sample import feeding

            running.enter_context(feeding(engine))
        sys.setswitchinterval(0.001)  # so that a busy thread keeps a request waiting less
        gc.freeze()  # Numba alone leaves so many objects that a full collection would stall requests
        host = f"[{options.host}]" if ":" in options.host else options.host
        url = f"{'https' if options.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}"
        log.info("Serving on %s with the data in %s", url, options.data)
        server.run([listener])


def _on_hangup(action: Callable[[], object]) -> None:
    """Act on another thread, since a handler may interrupt code that holds a lock which the action needs."""
    signals: SimpleQueue[None] = SimpleQueue()

    def serve_them() -> None:
        with suppress(RuntimeError):  # the service is stopping
            while True:
                signals.get()
                action()

    threading.Thread(target=serve_them, daemon=True).start()
    signal.signal(signal.SIGHUP, lambda *_: signals.put(None))


def _allow_many_connections() -> None:
    """The usual limit of 1,024 open files is only a default."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = limits.OPEN_FILES if hard == resource.RLIM_INFINITY else min(limits.OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _config(app: App, options: ServerOptions) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        http=Connection,
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
        ws_max_size=limits.BODY_BYTES,
        ws_per_message_deflate=False,
        ssl_certfile=options.tls_cert,
        ssl_keyfile=options.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise OSError(
            f"--tls-cert needs a PEM certificate, and its unencrypted key there or in --tls-key: {error}"
        ) from None
    return config


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
