"""Boots the emulated machine for one command."""

import os
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .store import ROOT

CPU = "max,pauth-impdef=on,sve=off,sme=off"
"""It has pointer authentication and BTI. The standard cipher and SVE are slow to emulate."""
MEMORY = "8G"
VARIABLES = {
    "HOME": "/root",
    "LANG": "C.UTF-8",
    "TEST_PYTHONS": "/opt/pythons",
    "TEST_TORCH_PYTHON": "/opt/torch/bin/python",
}


@dataclass(frozen=True)
class Guest:
    kernel: Path
    disks: list[Path]
    """What the guest writes to them is dropped."""
    shared: list[Path]
    """Folders of the host that the guest has at the same paths."""
    gpuleak: Path

    def run(self, command: str) -> int:
        """Runs a bash command in the checkout, and returns its exit status."""
        with tempfile.TemporaryDirectory(prefix="gpuleak-arm-") as name:
            job = Path(name)
            (job / "start").write_text(self.start_script(command))
            subprocess.run(self.qemu(job), stdin=subprocess.DEVNULL, check=True)
            if not (job / "status").exists():
                raise OSError("the guest stopped before its command ended")
            return int((job / "status").read_text())

    def start_script(self, command: str) -> str:
        lines = ["set -e"]
        for number, folder in enumerate(self.shared):
            place = shlex.quote(str(folder))
            options = "trans=virtio,msize=512000,cache=loose"
            lines += [f"mkdir -p {place}", f"mount -t 9p -o {options} shared{number} {place}"]
        variables = {**VARIABLES, "PATH": f"/usr/bin:/usr/sbin:{self.gpuleak.parent}"}
        words = ["env", "-i", *map("=".join, variables.items()), "bash", "-c", command]
        lines += [
            "ldconfig",
            f"cd {shlex.quote(str(ROOT))}",
            "set +e",
            # The command gets no terminal. `cat` ends even if a child of the command lives on.
            "mkfifo /run/out",
            "cat /run/out & printer=$!",
            f"{shlex.join(words)} </dev/null >/run/out 2>&1",
            "echo $? >/run/job/status",
            "timeout 2 tail -s 0.1 -f /dev/null --pid $printer",
            "sync",
            # The end of the first process stops the kernel, which would print a backtrace.
            "echo 0 >/proc/sys/kernel/printk",
        ]
        return "\n".join(["export PATH=/usr/bin:/usr/sbin", *lines, ""])

    def qemu(self, job: Path) -> list[str]:
        def path(place: Path) -> str:
            return str(place).replace(",", ",,")

        words = ["qemu-system-aarch64", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        words += ["-machine", "virt,gic-version=3", "-cpu", CPU, "-m", MEMORY, "-serial", "stdio"]
        words += ["-smp", str(min(max(len(os.sched_getaffinity(0)), 2), 8))]
        words += ["-kernel", str(self.kernel / "Image"), "-initrd", str(self.kernel / "initramfs")]
        # The kernel's own hardening is not under test, and slows the emulator.
        words += ["-append", "console=ttyAMA0 loglevel=1 panic=-1 mitigations=off kpti=0 init_on_alloc=0"]
        for number, disk in enumerate(self.disks):
            words += ["-drive", f"if=none,id=disk{number},format=raw,snapshot=on,file={path(disk / 'image')}"]
            words += ["-device", f"virtio-blk-device,drive=disk{number}"]
        tags = {"job": job, **{f"shared{number}": folder for number, folder in enumerate(self.shared)}}
        for tag, folder in tags.items():
            words += ["-fsdev", f"local,id={tag},security_model=none,multidevs=remap,path={path(folder)}"]
            words += ["-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
        return words
