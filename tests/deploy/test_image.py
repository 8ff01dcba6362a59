"""The CPU image, built in a fresh Debian root, runs as Docker, Compose and the chart start it."""

import contextlib
import json
import os
import shutil
import subprocess
import time

import psutil
import pytest
from chart import TOKEN, Chart, container, fill_volumes
from containers import Network, build_cpu_image
from deployment import ROOT, check_multiply, run, slow

pytestmark = [slow, pytest.mark.timeout(1800)]

# The names that a cluster's DNS gives the link's Service and the pods of a group of two.
HOSTS = ["tw-link", "tw-pool-0.tw-pool.default", "tw-pool-0-1.tw-pool.default"]
SECURE = {"TILEWISE_TLS_CA": "/tmp/tls.crt", "TILEWISE_TOKEN": TOKEN}


@pytest.fixture(scope="module")
def image(dist, tmp_path_factory):
    if os.geteuid() != 0 or not all(map(shutil.which, ("debootstrap", "ip"))):
        pytest.skip("needs root, debootstrap and ip")
    folder = tmp_path_factory.mktemp("image")
    run("debootstrap", "--variant=minbase", "bookworm", folder / "debian")
    yield build_cpu_image(folder / "debian", dist, folder)
    shutil.rmtree(folder)


@pytest.fixture
def network(image):
    with contextlib.ExitStack() as cleanup:
        yield Network(HOSTS, image, cleanup)


def writable(folder, *paths):
    mounts = {path: folder / path.strip("/").replace("/", "-") for path in paths}
    for source in mounts.values():
        source.mkdir()
        source.chmod(0o777)
    return mounts


def await_success(command, *containers):
    deadline = time.monotonic() + 180
    while subprocess.run(command, capture_output=True).returncode != 0:
        assert [process.poll() for process in containers] == [None] * len(containers)
        assert time.monotonic() < deadline, f"{command} never succeeded"
        time.sleep(1)


def client(network, folder, env):
    """A `tilewise` on the gateway's host, which works in `folder`."""
    folder.chmod(0o777)
    env = env | {"TILEWISE_SERVER": "localhost:7410"}
    return [*network.command(0, {"/tmp": folder}, env), "tilewise"]


def stop(process):
    psutil.Process(process.pid).children()[0].terminate()
    return process.wait(60)


@pytest.mark.parametrize("started_by", ["docker", "compose"])
def test_one_container_serves_and_is_healthy(image, network, tmp_path, started_by):
    mounts = writable(tmp_path, "/tmp", "/dev/shm", "/var/lib/tilewise", "/run/secrets")
    if started_by == "docker":
        arguments, credentials = image.command("CMD"), SECURE
        secrets = Chart().secrets(tmp_path)
        for name, data in (secrets["tilewise-tls"] | secrets["tilewise-tokens"]).items():
            (mounts["/run/secrets"] / name).write_bytes(data)
        (tmp_path / "tls.crt").chmod(0o644)
    else:
        compose = ["docker-compose", f"--file={ROOT}/deploy/container/compose.yaml"]
        credentials = {"TILEWISE_TOKEN": TOKEN}
        variables = os.environ | credentials | {"TILEWISE_RANKS": "2"}
        config = json.loads(run(*compose, "config", "--format=json", env=variables))
        arguments = config["services"]["tilewise"]["command"]
        (mounts["/run/secrets"] / "tokens").write_text(config["configs"]["tokens"]["content"])
    health_check = [*network.command(0, {}), *image.command("HEALTHCHECK")]
    assert subprocess.run(health_check).returncode == 7  # curl could not connect
    service = network.start(0, mounts, image.command("ENTRYPOINT") + arguments)
    await_success(health_check, service)
    assert psutil.Process(service.pid).children()[0].uids().real == 10001
    check_multiply(client(network, tmp_path, credentials), tmp_path)
    assert stop(service) == 0


def test_the_charts_pods_compute_and_outlive_a_worker(network, tmp_path):
    chart = Chart(pool={"device": "cpu", "pods": 2, "ranksPerPod": 2})
    secrets = chart.secrets(tmp_path)
    tilewise = client(network, tmp_path, SECURE)

    def start(host, pod, name, **env):
        mounts = fill_volumes(pod, secrets, tmp_path / name)
        return network.start(host, mounts, container(pod)["command"] + container(pod)["args"], env)

    def start_group(name):
        group = {"LWS_LEADER_ADDRESS": HOSTS[1], "LWS_GROUP_SIZE": chart.group["size"]}
        return [
            start(1 + index, chart.pool, f"{name}-{index}", LWS_WORKER_INDEX=index, **group)
            for index in range(chart.group["size"])
        ]

    def probe(kind):
        spec = container(chart.gateway)
        get = spec[f"{kind}Probe"]["httpGet"]
        (port,) = [port["containerPort"] for port in spec["ports"] if port["name"] == get["port"]]
        return [*network.command(0, {}), "curl", "-f", f"http://{HOSTS[0]}:{port}{get['path']}"]

    gateway = start(0, chart.gateway, "gateway")
    await_success(probe("startup"), gateway)
    for group in ("first", "second"):
        await_success(probe("liveness"), gateway)
        assert subprocess.run(probe("readiness"), capture_output=True).returncode == 22  # HTTP 503
        leader, worker = start_group(group)
        await_success(probe("readiness"), gateway, leader, worker)
        ranks = json.loads(run(*tilewise, "status", "--json"))["ranks"]
        assert [rank["host"] for rank in ranks] == ["tw-pool-0"] * 2 + ["tw-pool-0-1"] * 2
        check_multiply(tilewise, tmp_path)
        worker.kill()
        leader.wait(120)  # any exit makes the controller start the group again
    assert stop(gateway) == 0
