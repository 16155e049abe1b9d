"""``kerbside_qemu_source``, with real engines, dnf and QEMU. compute1 has Podman here."""

import pytest
from harness import hosts
from harness.paths import SITE

from tests.support import rpms
from tests.support.lab import Lab, installs

pytestmark = [pytest.mark.slow, installs(rpms.make)]

HOOKS = SITE / "environments/kerbside/hooks"
PRECHECK = HOOKS / "overcloud-service-deploy/pre.d/50-kerbside-precheck.yml"
BASE = "client:5000/qemu/nova-libvirt:2026.2-rocky-10"
DERIVED = "localhost/kerbside/nova-libvirt:2026.2-rocky-10"
ENGINES = {"compute0": "docker", "compute1": "podman"}


@pytest.fixture(scope="module")
def rocky(deployed):
    with Lab(deployed) as lab:
        lab.callback(lab.on, "client", "rm -rf /var/lib/docker-registry/docker/*/*/repositories")
        lab.serve_registry()
        lab.serve("client", "rpms", f"python3 -m http.server --directory {rpms.ON_A_HOST} 8081")
        lab.callback(forget, lab, "nova-libvirt")
        made = f"docker import --change='CMD [\"kolla_start\"]' {rpms.ON_A_HOST}/image.tar {BASE}"
        lab.on("compute0", f"{made}; docker push {BASE}")
        name, _, tag = BASE.rpartition(":")
        names = f"nova_libvirt_image: {name}\nnova_libvirt_tag: {tag}\n"
        lab.write("kolla/inventory/group_vars/all/libvirt.yml", names)
        lab.write("inventory/host_vars/compute1.yml", "container_engine: podman\n")
        lab.write("kolla/config/kerbside/qemu/source.asc", rpms.key("source"))
        yield


@pytest.fixture(autouse=True)
def _start_with_no_derived_image(lab, rocky):
    forget(lab, "kerbside")


def forget(lab, word):
    for host, engine in ENGINES.items():
        names = f"{engine} images --format '{{{{.Repository}}}}:{{{{.Tag}}}}' | grep {word}"
        lab.on(host, f"{names} | xargs --no-run-if-empty {engine} rmi")


def precheck(lab, *arguments, ok=True):
    return " ".join(lab.kayobe("playbook", "run", PRECHECK, *arguments, ok=ok).output.split())


def inspected(lab, host, what="{{.RootFS.Layers}}"):
    return lab.on(host, f"{ENGINES[host]} inspect --format '{what}' {DERIVED}", check=False).strip()


def inside(lab, host, script):
    return lab.on(host, f"{ENGINES[host]} run --rm --network=none {DERIVED} sh -c '{script}'")


def everything(lab):
    return [lab.on(host, f"{e} ps -aq; {e} images -aq | sort") for host, e in ENGINES.items()]


def test_rocky_is_refused_with_the_line_to_add(lab):
    assert 'add the line "kerbside_qemu_source: almalinux"' in precheck(lab, ok=False)


def test_only_qemu_comes_from_the_source_even_where_that_is_older_and_the_base_is_followed(lab):
    proxy = {"https_proxy": "http://me:hunter2@client:9"}
    lab.set(kerbside_qemu_source=f"{rpms.URL}/spice", kerbside_image_build_args=proxy)
    assert "is yet to be made and tried" in precheck(lab, "--check")
    assert not inspected(lab, "compute0")

    assert "hunter2" not in precheck(lab, "-vvv")
    for host in ENGINES:
        packages = set(inside(lab, host, "rpm --query --all").replace(".x86_64", "").split())
        assert {"qemu-kvm-ui-spice-1-1", "seavgabios-bin-1-4"} < packages, "The source comes first"
        assert {"glib2-1-1", "opus-1-1"} < packages, "It gives only QEMU's packages"
        assert inspected(lab, host, "{{.Config.Cmd}}") == "[kolla_start]"
        assert "hunter2" not in inspected(lab, host, "{{json .}}") + inside(
            lab, host, "cat /mnt/*; :"
        )

    before = [inspected(lab, host) for host in ENGINES]
    assert "and tries it" not in precheck(lab)
    lab.callback(lab.on, "compute0", f"docker pull {BASE}")
    lab.on("compute0", f"docker run --name=new --network=none {BASE} touch /new")
    lab.on("compute0", f"docker commit new {BASE}; docker rm new")
    precheck(lab)
    assert inside(lab, "compute0", "ls /new") == "/new\n"
    assert inspected(lab, "compute1") == before[1]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("forged", "GPG check FAILED"),
        ("no-ceph", "would lose the storage driver rbd (Ceph's)"),
        ("stock", "Unable to find a match: qemu-kvm-ui-spice"),
        ("absent", "Failed to download metadata for repo 'kerbside-qemu'"),
    ],
)
def test_a_source_that_fails_says_why_and_changes_nothing(lab, source, said):
    lab.on("compute1", f"podman pull {BASE}")
    lab.set(kerbside_qemu_source=f"{rpms.URL}/{source}")
    before = everything(lab)
    assert said in precheck(lab, ok=False)
    assert everything(lab) == before


def test_with_a_registry_one_host_builds_and_each_chosen_one_gets_that_image(lab):
    lab.set(kerbside_qemu_source=f"{rpms.URL}/spice", kerbside_image_registry="client:5000")
    precheck(lab)
    built = inspected(lab, "compute0")
    assert inspected(lab, "compute1") == built != ""

    forget(lab, "kerbside")
    lab.write("inventory/kerbside", "[kerbside-hypervisors]\ncompute1\n")
    lab.set(kerbside_keep_novnc=True)
    pull = HOOKS / "overcloud-container-image-pull/post.d/90-kerbside-image.yml"
    lab.kayobe("playbook", "run", pull, "--limit", ":".join(hosts.HYPERVISORS))
    assert [inspected(lab, host) for host in ENGINES] == ["", built]


def test_the_builder_of_images_pushes_only_when_asked(lab):
    def pushed():
        return lab.on("controller0", "curl -fsS http://client:5000/v2/_catalog")

    lab.write("inventory/builders", "[container-image-builders]\ncompute0\n")
    lab.set(kerbside_qemu_source=f"{rpms.URL}/spice", kerbside_image_registry="client:5000/seed")
    build = "overcloud", "container", "image", "build", "--tags", "kerbside", "^nova-libvirt$"
    lab.kayobe(*build)
    assert [bool(inspected(lab, host)) for host in ENGINES] == [True, False]
    assert "seed/" not in pushed()
    lab.kayobe(*build, "--push")
    assert "seed/openstack.kolla/nova-libvirt-kerbside" in pushed()
