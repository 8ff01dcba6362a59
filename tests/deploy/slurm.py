"""Debian's Slurm and munge on two nodes made of namespaces. Nothing is installed on this host."""

import os
import re
import sys
import time

from deployment import ROOT, run

sys.path.insert(0, str(ROOT / "tests/e2e"))
from namespaces import ADDRESSES, three_hosts

from service import eventually

__all__ = ["Slurm", "three_hosts", "unpack_slurm"]

# Slurm's plug-in loads PMIx by a name that only the last one provides.
PACKAGES = ("slurmctld", "slurmd", "slurm-client", "munge", "libpmix-dev")
NODES = (1, 2)
SETTINGS = """\
ClusterName=test
SlurmctldHost=host1({addresses[1]})
AuthType=auth/munge
CredType=cred/munge
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/spool
TmpFS=/run/slurm
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.%n.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=sched_min_interval=0,batch_sched_delay=0
GresTypes=gpu
# Each node claims what the batch script asks for.
SlurmdParameters=config_overrides
NodeName=host[1-2] NodeAddr={addresses[1]},{addresses[2]} CPUs=16 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
"""
BOOT = """\
mount -t overlay none -o lowerdir={packages}/usr:/usr /usr
mount -t tmpfs none /run
mkdir -p /run/munge /run/slurm/spool
touch /run/slurm/gpu0 /run/slurm/gpu1 /run/slurm/gpu2 /run/slurm/gpu3
munged --force --key-file={folder}/munge.key --log-file=/run/munge/log --seed-file=/run/munge/seed
[ $(hostname) != host1 ] || slurmctld
slurmd
"""


def unpack_slurm(folder):
    """Those of the packages and their dependencies that this host lacks."""
    (folder / "partial").mkdir()
    flags = ["--download-only", "--no-install-recommends", f"-oDir::Cache::archives={folder}"]
    run("apt-get", "install", "--yes", *flags, *PACKAGES)
    (folder / "usr").mkdir()
    for package in folder.glob("*.deb"):
        run("dpkg", "--extract", package, folder)
    # The packages' scripts would make these links.
    for program in list(folder.glob("usr/sbin/*-wlm")):
        program.with_name(program.name.removesuffix("-wlm")).symlink_to(program.name)


class Slurm:
    def __init__(self, cluster, packages, path):
        self.cluster, folder = cluster, cluster.folder
        self.environment = {
            "PATH": f"{path}:/usr/sbin:{os.defpath}",
            "HOME": str(folder),
            "SLURM_CONF": str(folder / "slurm.conf"),
        }
        (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder, addresses=ADDRESSES))
        (folder / "gres.conf").write_text("Name=gpu File=/run/slurm/gpu[0-3]\n")
        # Unlike the other version, this one needs nothing of the host until a cgroup is asked for.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "munge.key").write_bytes(os.urandom(64))
        for node in NODES:
            boot = BOOT.format(folder=folder, packages=packages)
            run(*self.on(node, folder), "sh", "-ec", boot)
        idle = [*self.on(1, folder), "sinfo", "--noheader", "--states=idle", "--format=%D"]
        eventually(lambda: run(*idle).strip() == "2", 30)

    def on(self, node, folder):
        """What to put before a command, to run it in `folder` on a node."""
        init = (self.cluster.folder / ADDRESSES[node]).read_text()
        variables = (f"{name}={value}" for name, value in self.environment.items())
        return ["nsenter", "--all", "--target", init, "env", "-i", f"--chdir={folder}", *variables]

    def batch(self, folder, *arguments):
        """Runs a job to its end, and returns its exit status and its output."""
        submit = [*self.on(1, folder), "sbatch", "--parsable", "--output=output", *arguments]
        show = [*self.on(1, folder), "scontrol", "show", "job", run(*submit).strip()]
        # `sbatch --wait` looks only every half minute.
        ended = re.compile(r"JobState=(?:COMPLETED|FAILED).*?ExitCode=(\d+)", re.DOTALL)
        try:
            status = int(eventually(lambda: time.sleep(0.5) or ended.search(run(*show)), 60)[1])
        finally:
            print(output := (folder / "output").read_text())
        return status, output
