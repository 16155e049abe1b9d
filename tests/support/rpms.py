"""An image that stands in for Rocky's ``nova-libvirt``, and signed RPM repositories for it.

It is Debian, with the real dnf and a real QEMU. QEMU's modules are taken out of it and packed as
RPMs, under the names and with the versions' quirks that the real sources have.
"""

import inspect
import os
import sys
import tempfile
from pathlib import Path

from harness import install
from harness.shell import once, run

HOME = install.IMAGES / "rocky"
ON_A_HOST = "/opt/images/rocky"
URL = "http://client:8081"
MODULES = "usr/lib/x86_64-linux-gnu/qemu"
SPICE = [f"{MODULES}/*spice*.so", f"{MODULES}/hw-display-qxl.so"]
RBD, QXL_BIOS = f"{MODULES}/block-rbd.so", "usr/share/seabios/vgabios-qxl.bin"

# Each package's name, version and release, the files that it has, and what it needs.
STOCK = [
    ("qemu-kvm-block-rbd", "1-1", [RBD], ""),
    ("seavgabios-bin", "1-5", [], ""),
    ("glib2", "1-1", [], ""),
]
WITH_SPICE = [
    ("qemu-kvm-ui-spice", "1-1", SPICE, "spice-server"),
    ("spice-server", "1-1", [], "opus, glib2"),
    ("seavgabios-bin", "1-4", [QXL_BIOS], ""),  # Older than the image's.
    ("glib2", "2-1", [], ""),
    ("opus", "2-1", [], ""),
]
# Name -> who signs it, and its packages.
REPOSITORIES = {
    "stock": ("rocky", [*STOCK, ("opus", "1-1", [], "")]),
    "spice": ("source", WITH_SPICE),
    "forged": ("stranger", WITH_SPICE),
    "no-ceph": ("source", [*WITH_SPICE, ("qemu-kvm-block-rbd", "2-1", [], "")]),
}
SPEC = """\
Name: {name}
Version: {version}
Release: {release}
Summary: For a test
License: none
AutoReqProv: no
{requires}
%description
%install
mkdir -p %buildroot && cd {tree} && for file in {files}; do cp --parents $file %buildroot; done
%files
{listed}
"""


def make():
    install.apt("rpm", "createrepo-c", "gpg", "gpg-agent")
    recipe = inspect.getsource(sys.modules[__name__])
    once(HOME, recipe, "Make an image like Rocky's, and RPM repositories", _make)


def key(signer):
    return (HOME / f"{signer}.asc").read_text()


def _make():
    tree = HOME / "tree"
    tree.mkdir()
    run("tar", "-C", tree, "-xf", install.IMAGES / "python.tar")
    packages = "dnf rpm openssl qemu-system-x86 qemu-block-extra"
    install.inside(
        tree,
        "mkdir -p /var/lib/apt/lists/partial; apt-get update;"
        f" apt-get install -y --no-install-recommends {packages}; apt-get clean",
    )
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"HOME": home, "GNUPGHOME": home}
        for signer in dict.fromkeys(signer for signer, _ in REPOSITORIES.values()):
            run("gpg", "--batch", "--passphrase=", "--quick-gen-key", signer, "rsa2048", env=env)
            (HOME / f"{signer}.asc").write_text(run("gpg", "--armor", "--export", signer, env=env))
        for name, (signer, packages) in REPOSITORIES.items():
            for package in packages:
                _pack(HOME / name, tree, *package, env=env)
            built = (HOME / name).rglob("*.rpm")
            signing = f"--define=_gpg_name {signer}", "--define=__gpg /usr/bin/gpg"
            run("rpmsign", *signing, "--addsign", *built, env=env)
            run("createrepo_c", HOME / name)
        run("gpgconf", "--kill", "all", env=env)
    _make_stock(tree)
    run("tar", "-C", tree, "--exclude=./var/lib/apt", "-cf", HOME / "image.tar", ".")
    run("rm", "-rf", "--one-file-system", tree)


def _pack(folder, tree, name, number, patterns, needs, env):
    version, release = number.split("-")
    spec = Path(env["HOME"], "package.spec")
    spec.write_text(
        SPEC.format(
            name=name, version=version, release=release, tree=tree, files=" ".join(patterns),
            requires=needs and f"Requires: {needs}", listed="".join(f"/{p}\n" for p in patterns),
        )
    )  # fmt: skip
    plain = ["__os_install_post %nil", "_build_id_links none", f"_rpmdir {folder}"]
    run("rpmbuild", "-bb", *(f"--define={each}" for each in plain), spec, env=env)


def _make_stock(tree):
    (tree / "etc/yum.repos.d").mkdir(exist_ok=True)
    (tree / "etc/yum.repos.d/rocky.repo").write_text(
        f"[stock]\nbaseurl={URL}/stock\ngpgkey={URL}/rocky.asc\n"
        "[unreachable]\nbaseurl=http://client:9/\n"
    )
    for name, *_ in STOCK:
        run("cp", *(HOME / "stock").rglob(f"{name}-*.rpm"), tree / "tmp")
    run("cp", HOME / "rocky.asc", tree / "tmp")
    gone = " ".join([*SPICE, QXL_BIOS])
    stock = "rpm --import tmp/rocky.asc; rpm --install tmp/*.rpm; rm tmp/*"
    install.inside(tree, f"export HOME=/root; rm {gone}; {stock}")
