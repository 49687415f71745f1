"""Debian's packages. Those for the host are installed, and those for arm64 only unpacked."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .store import run

RELEASE = "trixie"
"""The first with a kernel for 16 KiB pages. Its programs are built with pointer authentication and BTI."""
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
HOST_COMMANDS = {
    "go": "golang-go",
    "aarch64-linux-gnu-g++": "g++-aarch64-linux-gnu",
    "qemu-system-aarch64": "qemu-system-arm",
    "/sbin/mke2fs": "e2fsprogs",
    "cpio": "cpio",
    "xz": "xz-utils",
}


def host_apt(*arguments: str) -> None:
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    run(*as_root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *arguments)


def install_host_commands() -> None:
    if missing := [package for command, package in HOST_COMMANDS.items() if not shutil.which(command)]:
        host_apt("update")
        host_apt("install", "--no-install-recommends", *missing)


def mirror() -> str:
    """The one that the host uses."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", "Component: main"]
    for address in subprocess.check_output(query, text=True).split():
        if address.endswith("/debian/"):
            return address
    raise OSError("apt has no Debian mirror among its sources")


class Archive:
    """An apt of its own for arm64, which knows of no installed package."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "lists/partial").mkdir(parents=True)
        (folder / "archives/partial").mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {RELEASE} main\n")
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures::": "arm64",
            "APT::Sandbox::User": "root",
            "Debug::NoLocking": "true",
            "Dir::Cache": folder,
            "Dir::State": folder,
            "Dir::State::status": folder / "status",
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": "-",
        }
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        run("apt-get", "-qq", *self.options, "update")

    def first_dependency(self, package: str) -> str:
        listed = subprocess.check_output(["apt-cache", *self.options, "depends", package], text=True)
        return listed.split("Depends:")[1].split()[0]

    def unpack(self, packages: list[str], into: Path, with_dependencies: bool) -> None:
        how = ["install", "--download-only", "--no-install-recommends"] if with_dependencies else ["download"]
        run("apt-get", "-qq", *self.options, *how, *packages, folder=self.folder / "archives")
        into.mkdir(parents=True, exist_ok=True)
        for package in sorted(self.folder.glob("archives/*.deb")):
            run("dpkg-deb", "--extract", package, into)


def unpack_system(packages: list[str], into: Path) -> None:
    with tempfile.TemporaryDirectory() as state:
        Archive(Path(state)).unpack(packages, into, with_dependencies=True)


def unpack_kernel(flavour: str, into: Path) -> None:
    """With BusyBox, for the first process."""
    with tempfile.TemporaryDirectory() as state:
        archive = Archive(Path(state))
        packages = [archive.first_dependency(f"linux-image-{flavour}"), "busybox-static"]
        archive.unpack(packages, into, with_dependencies=False)
