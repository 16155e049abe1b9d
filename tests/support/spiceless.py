"""A ``nova-libvirt`` of Kolla's with its SPICE taken out, and a signed mirror that has it."""

import os
import tempfile
from textwrap import indent

from harness import hosts, install
from harness.kolla import images
from harness.shell import run

TAG = "no-spice"
IMAGE = f"{images.NAMESPACE}/nova-libvirt:{TAG}"


def prepare():
    install.everything()
    install.apt("apt-utils", "gpg", "gpg-agent")
    images.spice_package()
    with tempfile.TemporaryDirectory() as home:
        script = """
            gpg --batch --passphrase= --quick-gen-key mirror rsa2048
            gpg --armor --export >key.asc
            apt-ftparchive packages . >Packages
            apt-ftparchive release . | gpg --clearsign >InRelease
            gpgconf --kill all
        """
        run("sh", "-ec", script, cwd=images.MIRROR, env=os.environ | {"GNUPGHOME": home})


def deploy_from_now_on(lab):
    whole = f"{images.NAMESPACE}/nova-libvirt:{images.TAG}"
    recipe = f"FROM {whole}\nRUN dpkg --purge {images.SPICE}"
    for host in hosts.HYPERVISORS:
        lab.on(host, f"printf '{recipe}' | docker build --network=none --tag={IMAGE} -")
    lab.write("kolla/inventory/group_vars/all/libvirt.yml", f"nova_libvirt_tag: {TAG}\n")


def serve_mirror(lab):
    folder = f"/opt/images/{images.MIRROR.name}"
    lab.serve("client", "mirror", f"python3 -m http.server --directory {folder} 8082")
    key = indent((images.MIRROR / "key.asc").read_text().replace("\n\n", "\n.\n"), " ")
    sources = f"Types: deb\nURIs: http://client:8082\nSuites: ./\nSigned-By:\n{key}"
    lab.write("kolla/config/kerbside/qemu/mirror.sources", sources)


def running_image(lab, host):
    return lab.on(host, "docker inspect --format '{{.Config.Image}}' nova_libvirt").strip()
