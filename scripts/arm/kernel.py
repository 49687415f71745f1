"""A kernel, and the initramfs that lets it mount the disks and the shared folders."""

import lzma
import re
import shutil
import subprocess
from pathlib import Path

from . import debian
from .store import kept

FLAVOURS = {4: "arm64", 16: "arm64-16k"}
"""By the size of a page in KiB. Debian has no kernel for 64."""
MODULES = ["virtio_mmio", "virtio_blk", "crc32c_generic", "ext4", "9pnet_virtio", "9p"]
INIT = Path(__file__).with_name("init")


def kernel(pages: int) -> Path:
    """A folder with `Image` and `initramfs`."""

    def make(folder: Path) -> None:
        unpacked = folder / "unpacked"
        debian.unpack_kernel(FLAVOURS[pages], unpacked)
        shutil.copy(next(unpacked.glob("boot/vmlinuz-*")), folder / "Image")
        write_initramfs(unpacked, folder / "initramfs")
        shutil.rmtree(unpacked)

    return kept(f"kernel-{pages}", (debian.RELEASE, MODULES, INIT.read_text()), make)


def write_initramfs(unpacked: Path, archive: Path) -> None:
    files = unpacked / "initramfs"
    (files / "modules").mkdir(parents=True)
    shutil.copy(unpacked / "usr/bin/busybox", files)
    shutil.copy(INIT, files)
    for place, module in enumerate(in_load_order(unpacked)):
        (files / f"modules/{place:02}.ko").write_bytes(module)
    names = "\n".join(str(path.relative_to(files)) for path in sorted(files.rglob("*")))
    with open(archive, "wb") as out:
        subprocess.run(
            ["cpio", "--quiet", "-oHnewc"], input=names.encode(), stdout=out, cwd=files, check=True
        )


def in_load_order(unpacked: Path) -> list[bytes]:
    """Each of `MODULES` that is not built in, after those that it depends on."""
    paths = {path.name.split(".")[0].replace("-", "_"): path for path in unpacked.rglob("*.ko.xz")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in paths and name not in ordered:
            module = lzma.decompress(paths[name].read_bytes())
            for dependency in re.findall(rb"\0depends=([^\0]*)", module)[0].decode().split(","):
                add(dependency.replace("-", "_"))
            ordered[name] = module

    for name in MODULES:
        add(name)
    return list(ordered.values())
