"""Speaks HTTP to a gateway's `--metrics-listen`, from wherever and as whomever a test needs."""

import http.client
import json
import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from service import TIMEOUT

WATCHED = ("--metrics-listen=127.0.0.1:0", "--log-format=json", "--threads=1")
# Addresses beyond loopback, which exist only in a test's own network namespace.
OUTSIDE_V4, OUTSIDE_V6 = "192.0.2.1", "2001:db8::1"


class Answer(NamedTuple):
    status: int
    text: str
    headers: http.client.HTTPMessage


def entries(gateway, event):
    whole_lines = gateway.log().split("\n")[:-1]
    return [entry for entry in map(json.loads, whole_lines) if entry["event"] == event]


def port_of(gateway):
    return int(entries(gateway, "metrics")[0]["address"].rpartition(":")[2])


def own_network(*addresses, first="true"):
    """A gateway's `wrapper` that gives it a network with only loopback and these addresses."""
    tools = os.geteuid() == 0 and shutil.which("ip") and shutil.which("unshare")
    if not tools or subprocess.run(["unshare", "--net", "true"]).returncode != 0:
        pytest.skip("a network namespace needs root, ip and unshare")
    add = "".join(f"ip address add {ip} dev lo {'nodad' * (':' in ip)}; " for ip in addresses)
    return ["unshare", "--net", "sh", "-ec", f'{first}; ip link set lo up; {add}exec "$@"', "-"]


def connect(gateway, ip, port):
    """A connection from within the gateway's network."""
    network = f"/proc/{gateway.process.pid}/ns/net"

    def from_inside():
        if not os.path.samefile(network, "/proc/self/ns/net"):
            with open(network) as space:
                os.setns(space, os.CLONE_NEWNET)
        return socket.create_connection((ip, port), TIMEOUT)

    with ThreadPoolExecutor(1) as thread:  # Only that thread changes its namespace.
        return thread.submit(from_inside).result()


def get(gateway, path, *, ip="127.0.0.1", host=None, token=None, tls=None, uid=None, method="GET"):
    """`host` is for the header, `tls` is a context, and `uid` becomes the connection's owner."""
    connection = http.client.HTTPConnection(ip, port_of(gateway))
    connection.sock = connect(gateway, ip, connection.port)
    try:
        if uid is not None:
            os.fchown(connection.sock.fileno(), uid, -1)
        if tls:
            connection.sock = tls.wrap_socket(connection.sock, server_hostname="127.0.0.1")
        headers = {"Host": host, "Authorization": token and f"Bearer {token}"}
        connection.request(method, path, headers={k: v for k, v in headers.items() if v})
        response = connection.getresponse()
        return Answer(response.status, response.read().decode(), response.headers)
    finally:
        connection.close()


def data(gateway, path, **options):
    answer = get(gateway, f"/api/{path}", **options)
    assert answer.status == 200, answer.text
    return json.loads(answer.text)
