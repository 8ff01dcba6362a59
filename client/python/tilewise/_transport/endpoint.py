"""Where a service is, and what to show it."""

import dataclasses
import functools
import ipaddress
import os
import re
import socket
import ssl
from collections.abc import Sequence
from pathlib import Path

import grpc

from tilewise import errors

FilePath = str | os.PathLike[str]

_HOST_AND_PORT = re.compile(r"(?!unix:|unix-abstract:|dns:)([\w.-]+|\[[\da-fA-F:.]+\]):(\d+)")
_PROXY_VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")


class Tls:
    """The authorities to trust and the certificate to show, for grpcio and for `ssl`."""

    def __init__(
        self, ca: FilePath | None, certificate: FilePath | None, key: FilePath | None
    ) -> None:
        self._authorities = _read_pem(ca, "CERTIFICATE")
        chain, secret = _read_pem(certificate, "CERTIFICATE"), _read_pem(key, "PRIVATE KEY")
        if (chain is None) != (secret is None):
            raise errors.InvalidArgumentError(
                "a client certificate and its key must be given together"
            )
        self._identity = [Path(path).absolute() for path in (certificate, key) if path]
        self.credentials = grpc.ssl_channel_credentials(self._authorities, secret, chain)

    @functools.cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # It checks the chain and the name.
        context.set_alpn_protocols(["h2"])
        if self._authorities:
            context.load_verify_locations(cadata=self._authorities.decode("ascii", "ignore"))
        elif roots := os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"):
            context.load_verify_locations(roots)
        else:
            context.load_default_certs()
        if self._identity:
            if not all(path.is_file() for path in self._identity):
                raise OSError("`ssl` takes a certificate only from a file, and a pipe is spent")
            context.load_cert_chain(self._identity[0], self._identity[1], password="")
        return context


@dataclasses.dataclass(frozen=True)
class Endpoint:
    address: str
    token: str | None = dataclasses.field(default=None, repr=False)
    tls: Tls | None = None

    @property
    def target(self) -> str:
        return self.address.removeprefix("tls://")

    @property
    def metadata(self) -> tuple[tuple[str, str], ...]:
        return (("authorization", f"Bearer {self.token}"),) if self.token else ()

    def is_on_this_host(self) -> bool:
        host = self.target.rpartition(":")[0]
        try:
            return ipaddress.IPv4Address(host).is_loopback
        except ValueError:
            return self.target.startswith("unix:") or host in ("localhost", "[::1]")

    def open_channel(self, options: Sequence[tuple[str, int]]) -> grpc.Channel:
        if self.is_on_this_host():  # A proxy would take the token off the host.
            options = [*options, ("grpc.enable_http_proxy", 0)]
        if self.tls is None:
            return grpc.insecure_channel(self.target, options)
        return grpc.secure_channel(self.target, self.tls.credentials, options)

    def open_socket(self, timeout: float) -> socket.socket:
        """A connection as safe as a channel's. `OSError` also where only gRPC knows the way."""
        plain = _HOST_AND_PORT.fullmatch(self.target)
        proxied = not self.is_on_this_host() and any(map(os.environ.get, _PROXY_VARIABLES))
        if not plain or proxied:
            raise OSError(f"{self.address} is not reached by TCP alone")
        host = plain[1].strip("[]")
        context = self.tls and self.tls.context
        connection = socket.create_connection((host, int(plain[2])), timeout)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return context.wrap_socket(connection, server_hostname=host) if context else connection


def resolve(
    address: str,
    token: str | None,
    token_file: FilePath | None,
    tls_ca: FilePath | None,
    tls_cert: FilePath | None,
    tls_key: FilePath | None,
    insecure: bool,
) -> Endpoint:
    """Fills in from the environment what is not given, and reads the files."""
    files = (
        tls_ca or os.environ.get("TILEWISE_TLS_CA"),
        tls_cert or os.environ.get("TILEWISE_TLS_CERT"),
        tls_key or os.environ.get("TILEWISE_TLS_KEY"),
    )
    tls = Tls(*files) if address.startswith("tls://") or any(files) else None
    endpoint = Endpoint(address, _find_token(token, token_file), tls)
    insecure = insecure or os.environ.get("TILEWISE_INSECURE") == "1"
    if endpoint.token and tls is None and not insecure and not endpoint.is_on_this_host():
        raise errors.InvalidArgumentError(
            f"the token would travel to {address} in clear; use tls://{address} or give tls_ca, "
            "or give insecure=True if the network is trusted"
        )
    return endpoint


def _find_token(token: str | None, file: FilePath | None) -> str | None:
    if not token and not file:
        token, file = os.environ.get("TILEWISE_TOKEN"), os.environ.get("TILEWISE_TOKEN_FILE")
    if not token:
        if not file:
            return None
        token = _read(file).decode(errors="replace")
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise errors.InvalidArgumentError(
            "the token must be one word of printable ASCII; a client's token file holds nothing "
            "else"
        )
    return token


def _read_pem(path: FilePath | None, kind: str) -> bytes | None:
    if not path:
        return None
    if f"{kind}-----".encode() not in (text := _read(path)):
        raise errors.InvalidArgumentError(f"{path} holds no PEM {kind.lower()}")
    return text


def _read(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise errors.FileAccessError(f"cannot read {path}: {error.strerror}") from None
