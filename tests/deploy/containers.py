"""A Dockerfile's steps and its containers, carried out with chroot and Linux namespaces."""

import dataclasses
import json
import os
import shlex
import subprocess
from pathlib import Path

from deployment import ROOT, run

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SUBNET = "10.0.0"


@dataclasses.dataclass
class Image:
    root: Path
    env: dict
    # USER, ENTRYPOINT, CMD, HEALTHCHECK and EXPOSE, as written.
    settings: dict

    def command(self, setting):
        text = self.settings[setting]
        return json.loads(text[text.index("[") :])


def build_cpu_image(debian, dist, folder):
    """Follows the Dockerfile, with the root `debian` in place of Debian's image."""
    # As in that image, installing a server must not start it.
    policy = debian / "usr/sbin/policy-rc.d"
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    text = (ROOT / "deploy/container/Dockerfile").read_text().replace("\\\n", "")
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    stages = {"debian:bookworm-slim": Image(debian, {"PATH": DEFAULT_PATH}, {})}
    image = None
    for number, line in enumerate(lines):
        instruction, rest = line.split(maxsplit=1)
        words = rest.replace("${DEVICE}", "cpu").split()
        match instruction:
            case "FROM" if words[-1] in ("cpu", "cuda") and "AS" in words:
                image = stages[words[-1]] = stages.get(words[0])
            case "RUN" if image is None:
                pass  # a step of the CUDA base
            case "FROM":
                base = stages[words[0]]
                image = stages[words[-1]] = Image(folder / str(number), dict(base.env), {})
                run("cp", "-a", base.root, image.root)
            case "RUN":
                run("chroot", image.root, "sh", "-c", rest, env=image.env)
            case "COPY":
                if words[0].startswith("--from="):
                    source = f"{stages[words[0].removeprefix('--from=')].root}{words[1]}"
                else:
                    path = Path(words[0])
                    source = dist / path.name if path.parts[0] == "dist" else ROOT / path
                run("cp", "-aT", source, f"{image.root}{words[-1]}")
            case "ENV":
                name, value = rest.split("=", 1)
                image.env[name] = value.replace("$PATH", image.env["PATH"])
            case "USER" | "ENTRYPOINT" | "CMD" | "HEALTHCHECK" | "EXPOSE":
                image.settings[instruction] = rest
            case _:
                assert line == "ARG DEVICE=cpu", f"cannot follow {line}"
    return image


class Network:
    """Hosts that reach nothing but one another. The first has the bridge."""

    def __init__(self, names, image, cleanup):
        self.image, self.cleanup = image, cleanup
        self.spaces = [f"tilewise-{os.getpid()}-{host}" for host in range(len(names))]
        self.names = names
        for host, space in enumerate(self.spaces):
            run("ip", "netns", "add", space)
            cleanup.callback(run, "ip", "netns", "delete", space)
            veth = f"port{host} up master eth0 type veth peer name eth0 netns {space}"
            self._ip(0, f"link add {veth if host else 'eth0 type bridge'}")
            self._ip(host, f"address add {SUBNET}.{host + 1}/24 dev eth0")
            self._ip(host, "link set eth0 up")
            self._ip(host, "link set lo up")
        hosts = [f"{SUBNET}.{i + 1} {name} {name.split('.')[0]}\n" for i, name in enumerate(names)]
        (image.root / "etc/hosts").write_text("127.0.0.1 localhost\n" + "".join(hosts))

    def _ip(self, host, command):
        run("ip", "-n", self.spaces[host], *command.split())

    def command(self, host, mounts, env=None):
        """What to put before a command, to run it as process 1 of a read-only container."""
        root = self.image.root
        for path in mounts:
            Path(f"{root}{path}").mkdir(parents=True, exist_ok=True)
        variables = self.image.env | {"HOME": "/tmp"} | (env or {})
        steps = [
            ["hostname", self.names[host].split(".")[0]],
            ["mount", "--bind", "-o", "ro", root, root],
            ["mount", "-t", "proc", "proc", root / "proc"],
            ["mount", "-t", "sysfs", "-o", "ro", "sysfs", root / "sys"],
            *(["mount", "--bind", source, f"{root}{path}"] for path, source in mounts.items()),
        ]
        script = "".join(f"{shlex.join(map(str, step))}; " for step in steps) + 'exec "$@"'
        return [
            *("ip", "netns", "exec", self.spaces[host]),
            *("unshare", "--uts", "--ipc", "--mount", "--pid", "--fork", "sh", "-ec", script, "-"),
            *("chroot", f"--userspec={self.image.settings['USER']}", root),
            *("setpriv", "--no-new-privs", "--pdeathsig=KILL", "env", "-i", "--chdir=/tmp"),
            *(f"{name}={value}" for name, value in variables.items()),
        ]

    def start(self, host, mounts, command, env=None):
        """Killing the returned process ends the container."""
        process = subprocess.Popen([*self.command(host, mounts, env), *command])
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process
