"""A real one-node SLURM with two stand-in GPUs and no accounting.

It has a network namespace of its own, with loopback alone, as srun listens on every interface. So its node is
also one with no network. Clients reach it through `prefix`, which shows them its /etc/slurm."""

import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from fake_runpod import require_root_and

SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
KillWait=2
ReturnToService=2
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=100000 Gres=gpu:2
PartitionName=cpu Nodes=ALL Default=YES
PartitionName=gpu Nodes=ALL
"""
# SLURM cannot look up 127.0.0.1 while that is the only address.
HOLDER = """
ip link set lo up && ip address add 127.0.0.2/8 dev lo && mount --bind "$0" /etc/slurm
echo ready && read -r _
"""


class LocalSlurm:
    def __enter__(self):
        require_root_and("munged", "slurmctld", "slurmd", "ip", "unshare", "nsenter")
        self._scratch = tempfile.TemporaryDirectory(prefix="slurm")  # short, as it holds sockets
        folder = Path(self._scratch.name)
        (folder / "slurm.conf").write_text(
            SETTINGS.format(host=socket.gethostname().split(".")[0], folder=folder)
        )
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/card[0-1]\n")
        for number in range(2):
            os.mknod(folder / f"card{number}", 0o20600, os.makedev(1, 3))  # /dev/null
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(64))
        # Ending the holder ends every process in its namespace, and so every job.
        namespaces = ["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
        self._holder = subprocess.Popen(
            [*namespaces, "bash", "-ec", HOLDER, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline() == b"ready\n"
        spaces = f"/proc/{self._holder.pid}/ns"
        self.prefix = [
            "nsenter",
            f"--net={spaces}/net",
            f"--mount={spaces}/mnt",
            f"--pid={spaces}/pid_for_children",
        ]
        munge = {
            "socket": "socket",
            "key-file": "key",
            "pid-file": "pid",
            "seed-file": "seed",
            "log-file": "log",
        }
        try:
            self.call(
                "munged",
                "--force",
                "--origin=127.0.0.1",
                *(f"--{k}={folder}/munge.{v}" for k, v in munge.items()),
            )
            self.call("slurmctld", "-c", "-L", folder / "slurmctld.log")
            self.call("slurmd", "-L", folder / "slurmd.log")
            deadline = time.monotonic() + 60
            while self.call("sinfo", "--noheader", "--partition=gpu", "--format=%t") != "idle":
                assert time.monotonic() < deadline, (folder / "slurmd.log").read_text()
                time.sleep(0.2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._holder.communicate()
        self._scratch.cleanup()

    def call(self, *command):
        env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        return subprocess.check_output([*self.prefix, *command], env=env, text=True, timeout=60).strip()

    def jobs(self):
        lines = self.call("scontrol", "--oneliner", "show", "jobs").splitlines()
        return [
            dict(word.split("=", 1) for word in line.split() if "=" in word)
            for line in lines
            if "JobId" in line
        ]

    def attach(self, project):
        project.prefix = [*self.prefix, "env", f"--chdir={project.folder}"]
