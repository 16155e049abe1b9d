"""A small Debian guest with X and the SPICE agent, made of Debian's own packages."""

import inspect
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from harness import hosts, install, staff
from harness.paths import CACHE, GUEST
from harness.shell import once, run, wait_until

HOME = CACHE / "guest"
# The tests build the guest before the lab, so this relies on nothing that the lab installs.
MACHINE_PACKAGES = "debootstrap dosfstools e2fsprogs fdisk mtools syslinux syslinux-common"
PACKAGES = """
    linux-image-amd64 udev kmod spice-vdagent xserver-xorg-core xserver-xorg-input-libinput xinit
    x11-xserver-utils x11-utils x11-apps openbox xterm fonts-dejavu-core xclip xdotool alsa-utils
    procps
"""
SIZE = {"vcpus": 1, "ram": 768, "disk": 2}
# The manual recommends each of these.
PROPERTIES = {
    "hw_video_model": "virtio",
    "hw_sound_model": "ich9",
    "hw_usb_model": "qemu-xhci",
    "hw_redirected_usb_ports": "2",
}
_INSTALL = """
mkdir -p /etc/initramfs-tools/conf.d
echo MODULES=list >/etc/initramfs-tools/conf.d/small
apt-get update
apt-get install -y --no-install-recommends initramfs-tools
printf '%s\\n' virtio_pci virtio_blk ext4 >>/etc/initramfs-tools/modules
apt-get install -y --no-install-recommends {}
apt-get clean
"""
# A boot loader's partition at 1 MiB, and the root's at 65 MiB. None of this mounts anything.
_DISK = r"""
(cd ../tree/usr/lib && rm -rf */dri */libLLVM* */libz3* modules/*/kernel/drivers/net)
rm -rf ../tree/var/lib/apt ../tree/var/cache/apt
truncate --size=966M raw
printf '2048,64M,6,*\n,,83\n' | sfdisk raw
dd if=/usr/lib/syslinux/mbr/mbr.bin of=raw conv=notrunc
mkfs.vfat -F 16 --offset 2048 raw 65536
echo 'DEFAULT linux initrd=initrd root=/dev/vda2 init=/root/init console=ttyS0 quiet' >syslinux.cfg
mcopy -i raw@@1M syslinux.cfg ::
mcopy -i raw@@1M ../tree/boot/vmlinuz-* ::linux
mcopy -i raw@@1M ../tree/boot/initrd.img-* ::initrd
syslinux --install --offset 1048576 raw
mke2fs -F -t ext4 -d ../tree -E offset=68157440 raw 900M
"""


def build() -> None:
    install.apt(*MACHINE_PACKAGES.split())
    tree = HOME / "tree"

    def debian() -> None:
        install.debootstrap(install.SUITE, tree)
        install.inside(tree, _INSTALL.format(" ".join(PACKAGES.split())))

    def disk() -> None:
        for name in ("init", "session"):
            shutil.copy(GUEST / name, tree / "root")
        run("sh", "-ec", _DISK, cwd=HOME / "disk")

    recipe = PACKAGES, _INSTALL, inspect.getsource(install.debootstrap)
    once(tree, recipe, "Build a Debian desktop", debian)
    scripts = [(GUEST / name).read_text() for name in ("init", "session")]
    once(HOME / "disk", (recipe, scripts, _DISK), "Make its disk", disk)


@contextmanager
def booted(instance: str) -> Iterator[staff.Member]:
    with (
        (HOME / "disk/raw").open("rb") as disk,
        staff.upload("Debian desktop", data=disk, meta=PROPERTIES) as image,
        staff.member(instance, image, SIZE) as member,
    ):
        wait_until(lambda: "desktop is ready" in serial(member), "the guest's desktop", 300)
        yield member


def serial(member: staff.Member) -> str:
    """What the guest has written to its serial port, which doesn't pass through SPICE."""
    tops = "/var/lib/nova", "/var/lib/docker/volumes/nova_compute/_data"  # On each kind of lab.
    logs = [f"{top}/instances/{member.server.id}/console.log" for top in tops]
    return "".join(hosts.on(host, "cat", *logs, check=False) for host in hosts.HYPERVISORS)
