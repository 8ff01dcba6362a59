"""Where a service is, and what to show it."""

import dataclasses
import ipaddress
import os
import re
from collections.abc import Sequence
from pathlib import Path

import grpc

from tilewise import errors

FilePath = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Endpoint:
    address: str
    token: str | None = dataclasses.field(default=None, repr=False)
    tls: grpc.ChannelCredentials | None = None

    @property
    def target(self) -> str:
        return self.address.removeprefix("tls://")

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
        return grpc.secure_channel(self.target, self.tls, options)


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
    authorities = _read_pem(tls_ca or os.environ.get("TILEWISE_TLS_CA"), "CERTIFICATE")
    certificate = _read_pem(tls_cert or os.environ.get("TILEWISE_TLS_CERT"), "CERTIFICATE")
    key = _read_pem(tls_key or os.environ.get("TILEWISE_TLS_KEY"), "PRIVATE KEY")
    if (certificate is None) != (key is None):
        raise errors.InvalidArgumentError("a client certificate and its key must be given together")
    tls = None
    if address.startswith("tls://") or authorities or certificate:
        tls = grpc.ssl_channel_credentials(authorities, key, certificate)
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
