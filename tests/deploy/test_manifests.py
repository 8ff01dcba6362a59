"""What the chart, the Compose files and the image definitions say."""

import json
import os
import re
import subprocess
import tomllib

import pytest
import yaml
from chart import CHART, TOKEN, Chart, container
from deployment import ROOT, run


def test_the_chart_lints():
    run("helm", "lint", "--strict", CHART)


def test_the_pool_has_a_gpu_for_each_rank():
    chart = Chart(pool={"pods": 3, "ranksPerPod": 8, "resources": {"limits": {"memory": "1Ti"}}})
    assert "--ranks=24" in container(chart.gateway)["args"]
    assert chart.group["size"] == 3
    assert container(chart.pool)["resources"] == {"limits": {"memory": "1Ti", "nvidia.com/gpu": 8}}
    assert container(chart.pool)["image"].endswith("-cuda")


@pytest.mark.parametrize(
    ("device", "gpu"), [("hip", "amd.com/gpu"), ("sycl", "gpu.intel.com/i915")]
)
def test_other_vendors_gpus_are_asked_for_by_their_names(device, gpu):
    pool = container(Chart(pool={"device": device, "ranksPerPod": 2}).pool)
    assert pool["resources"] == {"limits": {gpu: 2}}


def test_a_cpu_pool_asks_for_no_gpu():
    pool = container(Chart(pool={"device": "cpu"}).pool)
    assert pool["resources"] == {}
    assert pool["image"].endswith("-cpu")


def test_the_monitor_and_the_services_lead_to_the_gateway_alone():
    chart = Chart(serviceMonitor={"enabled": True})
    services = [found for (kind, _), found in chart.objects.items() if kind == "Service"]
    ports = {port["name"] for port in container(chart.gateway)["ports"]}
    for service in services:
        selector = service["spec"]["selector"].items()
        assert selector <= chart.gateway["metadata"]["labels"].items()
        assert not selector <= chart.pool["metadata"]["labels"].items()
        assert {port["targetPort"] for port in service["spec"]["ports"]} <= ports
    monitor = chart.objects["ServiceMonitor", "tw"]["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    (scraped,) = [found for found in services if wanted <= found["metadata"]["labels"].items()]
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in scraped["spec"]["ports"]]


def test_clients_and_ranks_reach_a_gateway_that_has_no_pool():
    objects = Chart().objects
    assert all(objects["Service", s]["spec"]["publishNotReadyAddresses"] for s in ("tw", "tw-link"))


def test_an_empty_list_of_peers_admits_nobody():
    chart = Chart(networkPolicy={"clients": [], "monitors": []})
    rules = chart.objects["NetworkPolicy", "tw-gateway"]["spec"]["ingress"]
    pool = {"podSelector": {"matchLabels": chart.pool["metadata"]["labels"]}}
    assert rules == [{"ports": [{"port": 7411}], "from": [pool]}]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"tlsSecret": ""}, "set both tlsSecret and tokenSecret"),
        ({"pool": {"pods": 0}}, "pool.pods"),
        ({"pool": {"rankPerPod": 2}}, "rankPerPod"),
    ],
)
def test_wrong_values_are_refused(values, named):
    with pytest.raises(AssertionError, match=f"(?s)Error.*{named}"):
        Chart(**values)


def test_compose_publishes_on_loopback_with_a_token_and_can_add_gpus():
    files = [f"--file={ROOT}/deploy/container/compose{kind}.yaml" for kind in ("", ".cuda")]
    command = ["docker-compose", *files, "config", "--format=json"]
    with pytest.raises(AssertionError, match="export a token"):
        run(*command, env=os.environ | {"TILEWISE_TOKEN": ""})
    config = json.loads(run(*command, env=os.environ | {"TILEWISE_TOKEN": TOKEN}))
    service = config["services"]["tilewise"]
    assert config["configs"]["tokens"]["content"] == f"owner {TOKEN}"
    assert f"--token-file={service['configs'][0]['target']}" in service["command"]
    assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
    assert service["build"]["args"] == {"DEVICE": "cuda"}
    assert service["build"]["context"] == str(ROOT)
    assert service["deploy"]["resources"]["reservations"]["devices"][0]["driver"] == "nvidia"


@pytest.mark.parametrize("definition", ["container/Dockerfile", "slurm/tilewise.def"])
def test_a_cuda_image_installs_nccl_and_checks_its_plugin(definition, release, tmp_path):
    text = (ROOT / "deploy" / definition).read_text().replace("\\\n", "")
    cuda = re.search(r"nvidia/cuda:(\d+\.\d+)", text)[1]
    assert re.search(rf"libnccl2=\S+\+cuda{cuda} libibverbs1 ibverbs-providers", text)
    check = re.search('test -e /opt/.* grep "not found"', text)[0].replace("/opt/tilewise", "$0")
    plugin = release / "bin/libtilewise_cuda.so"
    if not plugin.exists():
        pytest.skip("built without CUDA")

    def passes(home):
        return subprocess.run(["sh", "-c", check, home]).returncode == 0

    assert passes(release)
    assert not passes(tmp_path)
    (tmp_path / "bin").mkdir()
    lacking = ["--add-needed", "libnccl.so.0", "--output", tmp_path / "bin" / plugin.name]
    run("patchelf", *lacking, plugin)
    assert not passes(tmp_path)


def test_argo_runs_an_image_that_is_built_and_lets_its_user_write():
    spec = yaml.safe_load((ROOT / "deploy/workflows/argo/tilewise-run.yaml").read_text())["spec"]
    defaults = {each["name"]: each["value"] for each in spec["arguments"]["parameters"]}
    dockerfile = (ROOT / "deploy/container/Dockerfile").read_text()
    assert f" -t {defaults['image']} " in dockerfile
    group = spec["templates"][0]["securityContext"]["fsGroup"]
    assert re.search(rf"^USER \d+:{group}$", dockerfile, re.MULTILINE)


def test_every_file_names_the_current_version():
    version = tomllib.loads((ROOT / "client/python/pyproject.toml").read_text())["project"][
        "version"
    ]
    files = [CHART / "Chart.yaml", ROOT / "deploy/slurm/tilewise.def"]
    files += ROOT.glob("deploy/container/*")
    text = "".join(file.read_text() for file in files)
    assert set(re.findall(r"(?:tilewise[-:]|ersion: )(\d+\.\d+\.\d+)", text)) == {version}
