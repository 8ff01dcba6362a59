"""Who may see what at `--metrics-listen`, and the addresses at which probes are answered."""

import ctypes
import errno
import re
import socket
import ssl
import struct
import subprocess
from pathlib import Path

import pytest
from credentials import TLS, TOKENS
from monitor import OUTSIDE_V4, OUTSIDE_V6, connect, get, own_network, port_of

from service import LINK_SECRET, Gateway

CHART = Path(__file__).parents[2] / "deploy/helm/tilewise/templates/gateway.yaml"
PRIVATE = ("/api/overview", "/api/job?id=1", "/api/trace?id=1")
PUBLIC = ("/", "/api/totals", "/metrics", "/livez")
WITH_TOKENS, WITH_CERTIFICATES = "--token-file=tokens", "--tls-client-ca=ca.crt"
ANYWHERE, LOOPBACK, UNIX = "0.0.0.0:0", "127.0.0.1:0", "unix:socket"

# Ways to view the page.
STRANGER = {"uid": 54321}
REMOTE = {"ip": OUTSIDE_V4}
REBOUND = {"host": "rebound.example:7412"}
ADA = {"token": TOKENS["ada"]}
HTTPS, CERTIFIED = {"tls": ""}, {"tls": "client"}

SHOWN, NEEDS_TOKEN = (200, ""), (401, "token")
ONLY_HERE, ONLY_OWNER = (403, "its own host"), (403, "account that started it")
NEEDS_TLS, WRONG_NAME = (403, "https://"), (403, "host name")

RULES = {
    "default": (
        [LOOPBACK],
        [
            ({}, SHOWN),
            ({"ip": "::1"}, SHOWN),
            ({"host": "localhost:8080"}, SHOWN),
            (STRANGER, ONLY_OWNER),
            (STRANGER | {"ip": "::1"}, ONLY_OWNER),
            (REMOTE, ONLY_HERE),
            (REMOTE | {"host": "localhost"}, ONLY_HERE),
            ({"ip": OUTSIDE_V6}, ONLY_HERE),
            (REBOUND, WRONG_NAME),
            ({"host": "127.0.0.1.rebound.example"}, WRONG_NAME),
            ({"host": "localhost.rebound.example"}, WRONG_NAME),
        ],
    ),
    "tls alone": (
        [LOOPBACK, *TLS],
        [(HTTPS, SHOWN), (HTTPS | STRANGER, ONLY_OWNER), (HTTPS | REMOTE, ONLY_HERE)],
    ),
    "unix socket": ([UNIX, "--insecure"], [({}, SHOWN), (STRANGER, ONLY_OWNER)]),
    "insecure": (
        [ANYWHERE, "--insecure"],
        [(STRANGER, SHOWN), (REMOTE, ONLY_HERE), (REBOUND, WRONG_NAME)],
    ),
    "tokens in clear": (
        [ANYWHERE, "--insecure", WITH_TOKENS],
        [({}, NEEDS_TOKEN), (ADA, SHOWN), (REMOTE, ONLY_HERE), (REMOTE | ADA, ONLY_HERE)],
    ),
    "tokens on loopback": (
        [LOOPBACK, *TLS, WITH_TOKENS],
        [(ADA | STRANGER, SHOWN), (ADA | HTTPS | REMOTE, ONLY_HERE)],
    ),
    "tokens": (
        [ANYWHERE, *TLS, WITH_TOKENS],
        [
            (REMOTE | HTTPS, NEEDS_TOKEN),
            (REMOTE | HTTPS | {"token": TOKENS["ada"] + "0"}, NEEDS_TOKEN),
            (REMOTE | HTTPS | ADA | {"host": "pool.example"}, SHOWN),
            (REMOTE, NEEDS_TLS),
            (REMOTE | ADA, NEEDS_TLS),
            (REBOUND, WRONG_NAME),
        ],
    ),
    "certificates": (
        [LOOPBACK, *TLS, WITH_CERTIFICATES],
        [({}, NEEDS_TLS), (CERTIFIED | STRANGER, SHOWN), (CERTIFIED | REMOTE, ONLY_HERE)],
    ),
    "certificates and tokens": (
        [ANYWHERE, *TLS, WITH_CERTIFICATES, WITH_TOKENS],
        [(ADA, NEEDS_TLS), (CERTIFIED, NEEDS_TOKEN), (CERTIFIED | ADA | REMOTE, SHOWN)],
    ),
}


def without_ranks(pem, listen, *flags, **options):
    """It starts at once, and has the same rules. Flags that are left out are on loopback."""
    (pem / "secret").write_text(LINK_SECRET)
    given = {flag.partition("=")[0] for flag in flags}
    ports = [f"{name}={LOOPBACK}" for name in {"--link-listen", "--metrics-listen"} - given]
    flags = ["--launcher=none", "--link-secret-file=secret", "--log-format=json", *ports, *flags]
    return Gateway(*flags, listen=listen, cwd=pem, **options)


def context(pem, certificate=""):
    tls = ssl.create_default_context(cafile=pem / "ca.crt")
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate:
        tls.load_cert_chain(pem / f"{certificate}.crt", pem / f"{certificate}.key")
    return tls


@pytest.mark.parametrize("service", RULES)
def test_names_are_shown_only_to_those_who_could_call_the_service(pem, service):
    flags, viewers = RULES[service]
    network = own_network(OUTSIDE_V4, OUTSIDE_V6)
    with without_ranks(pem, *flags, f"--metrics-listen={ANYWHERE}", wrapper=network) as gateway:
        for viewer, (status, fragment) in viewers:
            options = viewer | ({"tls": context(pem, viewer["tls"])} if "tls" in viewer else {})
            answers = [get(gateway, path, **options) for path in PRIVATE]
            expected = [200, 404, 404] if status == 200 else [status] * 3
            assert [answer.status for answer in answers] == expected, viewer
            assert fragment in answers[0].text, viewer
            assert {get(gateway, path, **options).status for path in PUBLIC} == {200}, viewer


def test_a_client_certificate_must_be_from_the_services_authority(pem):
    with without_ranks(pem, LOOPBACK, *TLS, WITH_CERTIFICATES) as gateway:
        for certificate in ("", "stranger"):
            with pytest.raises((ssl.SSLError, ConnectionError)):
                get(gateway, "/api/overview", tls=context(pem, certificate))

        # A browser resumes its session for each request after the first.
        tls, session = context(pem, "client"), None
        for resumed in (False, True):
            plain = connect(gateway, "127.0.0.1", port_of(gateway))
            with tls.wrap_socket(plain, server_hostname="127.0.0.1", session=session) as stream:
                stream.sendall(b"GET /api/overview HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
                assert stream.recv(12) == b"HTTP/1.1 200"
                assert stream.session_reused == resumed
                session = stream.session


def test_https_sends_the_whole_chain(pem):
    for name, signer, more in [
        ("middle", "ca", "basicConstraints=CA:TRUE"),
        ("leaf", "middle", "subjectAltName=IP:127.0.0.1"),
    ]:
        command = (
            f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -addext {more} "
            f"-subj /CN={name} -keyout {name}.key -out {name}.crt -CA {signer}.crt "
            f"-CAkey {signer}.key"
        )
        subprocess.run(command.split(), cwd=pem, check=True, capture_output=True)
    (pem / "chain").write_text((pem / "leaf.crt").read_text() + (pem / "middle.crt").read_text())
    with without_ranks(pem, LOOPBACK, "--tls-cert=chain", "--tls-key=leaf.key") as gateway:
        assert get(gateway, "/livez", tls=context(pem)).status == 200


def refuse_ipv6_sockets():
    """Does to this process what `ipv6.disable=1` does to a host."""
    load, jump_if_equal, result = 0x20, 0x15, 0x06
    allow, fail, socket_call = 0x7FFF0000, 0x50000, 41
    steps = [
        (load, 0, 0, 0),
        (jump_if_equal, 0, 3, socket_call),
        (load, 0, 0, 16),  # its first argument
        (jump_if_equal, 0, 1, socket.AF_INET6),
        (result, 0, 0, fail | errno.EAFNOSUPPORT),
        (result, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_seccomp, with_filter = 22, 2
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    assert ctypes.CDLL(None).prctl(set_seccomp, with_filter, program) == 0


@pytest.mark.parametrize(
    ("addresses", "first", "preexec_fn"),
    [
        ([OUTSIDE_V6], "true", None),
        ([OUTSIDE_V4, OUTSIDE_V6], "echo 1 >/proc/sys/net/ipv6/bindv6only", None),
        ([OUTSIDE_V4], "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6", None),
        ([OUTSIDE_V4], "true", refuse_ipv6_sockets),
    ],
    ids=["only IPv6", "both", "IPv6 turned off", "a kernel without IPv6"],
)
def test_the_charts_ports_answer_at_each_address_of_a_pod(pem, addresses, first, preexec_fn):
    ports = dict(re.findall(r"- (--[a-z-]*listen)=(\S+)", CHART.read_text()))
    listen, others = ports.pop("--listen"), [f"{flag}={value}" for flag, value in ports.items()]
    options = {"wrapper": own_network(*addresses, first=first), "preexec_fn": preexec_fn}
    with without_ranks(pem, listen, *others, *TLS, WITH_TOKENS, **options) as gateway:
        for ip in addresses:
            for address in (listen, ports["--link-listen"]):
                connect(gateway, ip, int(address.rpartition(":")[2])).close()
            assert get(gateway, "/livez", ip=ip).status == 200
            assert get(gateway, "/readyz", ip=ip).status == 503
