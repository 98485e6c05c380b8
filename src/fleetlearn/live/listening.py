"""The server's sockets, and uvicorn on them."""

import ipaddress
import socket
import ssl

import uvicorn
from starlette.applications import Starlette

from fleetlearn.errors import FleetlearnError
from fleetlearn.live.app import MAX_MESSAGE_BYTES
from fleetlearn.live.options import USUAL_PORT, Options


def listen(options: Options) -> socket.socket:
    host, port = options.host, USUAL_PORT if options.port is None else options.port
    if options.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                options.certificate, options.key
            )
        except OSError as error:
            raise FleetlearnError(
                f"Cannot use the certificate {options.certificate}: {error.strerror}. It must be a "
                "PEM file, with its private key in the same file or in --key."
            ) from None
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        is_private = ipaddress.ip_address(address[0]).is_loopback
        if not (is_private or options.certificate or options.insecure):
            raise FleetlearnError(
                f"On {host}, anyone on the network could read the tokens and drive the robots. "
                "Give a --certificate, or add --insecure on a network that you trust."
            )
        return socket.create_server(address, family=family)
    except OSError as error:
        raise FleetlearnError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change --host or --port."
        ) from None


def url_of(listener: socket.socket, options: Options) -> str:
    address, port = listener.getsockname()[:2]
    host = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else options.host
    return f"http{'s' * bool(options.certificate)}://{f'[{host}]' if ':' in host else host}:{port}"


def web_server(app: Starlette, options: Options) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ssl_certfile=options.certificate,
        ssl_keyfile=options.key,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        ws_ping_interval=5,
        ws_ping_timeout=10,
        lifespan="off",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
