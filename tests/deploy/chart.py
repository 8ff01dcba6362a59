"""The Helm chart, rendered."""

import base64
import json

import yaml
from deployment import ROOT, run

CHART = ROOT / "deploy/helm/tilewise"
TOKEN = "a-token-for-the-tests"


class Chart:
    """The objects of a release named `tw`."""

    def __init__(self, **values):
        text = run("helm", "template", "tw", CHART, "--values=-", input=json.dumps(values))
        self.objects = {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(text)}
        self.gateway = self.objects["Deployment", "tw-gateway"]["spec"]["template"]
        self.group = self.objects["LeaderWorkerSet", "tw-pool"]["spec"]["leaderWorkerTemplate"]
        self.pool = self.group["workerTemplate"]

    def secrets(self, folder):
        """The files of the chart's own Secret and of the two that the docs have the user make."""
        key, certificate = folder / "tls.key", folder / "tls.crt"
        request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=tw"
        names = "subjectAltName=DNS:localhost"
        run(*request.split(), "-addext", names, "-keyout", key, "-out", certificate)
        generated = self.objects["Secret", "tw-pool"]["data"]
        return {
            "tw-pool": {name: base64.b64decode(data) for name, data in generated.items()},
            "tilewise-tls": {file.name: file.read_bytes() for file in (key, certificate)},
            "tilewise-tokens": {"tokens": f"ada {TOKEN}\n".encode()},
        }


def container(pod):
    (only,) = pod["spec"]["containers"]
    return only


def fill_volumes(pod, secrets, folder):
    """Makes a folder for each of the pod's volumes, and returns them by mount path."""
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    mounts = {}
    for mount in container(pod)["volumeMounts"]:
        source = mounts[mount["mountPath"]] = folder / mount["name"]
        source.mkdir(parents=True)
        source.chmod(0o755 if mount.get("readOnly") else 0o777)
        if secret := volumes[mount["name"]].get("secret"):
            files = secrets[secret["secretName"]]
            for item in secret.get("items", [{"key": key, "path": key} for key in files]):
                (source / item["path"]).write_bytes(files[item["key"]])
    return mounts
