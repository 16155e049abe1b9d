import pytest

from kayobe_kerbside.agent import derive
from kayobe_kerbside.agent.qemu_trial import losses, parse
from kayobe_kerbside.images import derived, recipe
from kayobe_kerbside.plan import qemu
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.precheck import hosts
from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site.store import Store
from tests.support.site import PlainSite, bare_cloud

ROCKY = {"kolla_base_distro": "rocky", "kolla_base_distro_version": "10"}
QEMU = """\
== libvirt
libvirtd (libvirt) 10.10.0
== version
QEMU emulator version 9.1.0 (qemu-kvm-9.1.0-15.el10)
== machine type
Supported machines are:
q35                  RHEL-10.0.0 PC (alias of pc-q35-rhel10.0.0)
pc-q35-rhel9.6.0     RHEL-9.6.0 PC
== device model
Sound devices:
name "usb-audio", bus usb-bus
name "virtio-vga", bus PCI
== CPU model
Available CPUs:
  EPYC-Genoa            (alias configured by machine type)
x86 Skylake-Server-v5     Intel Xeon Processor
  host                  processor with all supported host features

Recognized CPUID flags:
  3dnow 3dnowext abm
== storage driver
iscsi
qcow2
rbd
"""


def files(site):
    return recipe.contents(site, Store(site), make(site).settings.qemu_source)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("version 9.1.0", "version 10.0.0", None),
        ("3dnow ", "", None),
        ("qcow2\n", "qcow2\nnvme\n", None),
        ("version 9.1.0", "version 9.0.12", "its QEMU, 9.0.12, is older than 9.1.0"),
        ("10.10.0", "11.0.0", "it would change libvirt from 10.10.0 to 11.0.0"),
        ("pc-q35-rhel9.6.0 ", "other ", "it would lose the machine type pc-q35-rhel9.6.0"),
        ("usb-audio", "ich9", "it would lose the device model usb-audio"),
        ("EPYC-Genoa", "EPYC", "it would lose the CPU model EPYC-Genoa"),
        ("Server-v5", "Server-v4", "it would lose the CPU model Skylake-Server-v5"),
        ("iscsi\nqcow2\nrbd", "qcow2", "it would lose the storage drivers rbd (Ceph's), iscsi"),
    ],
)
def test_what_a_new_qemu_would_lose_is_named(old, new, said):
    assert list(losses(parse(QEMU), parse(QEMU.replace(old, new)))) == ([said] if said else [])


@pytest.mark.parametrize(
    ("variables", "source"),
    [
        (ROCKY, "almalinux"),
        (ROCKY | {"kolla_base_distro_version": "9"}, "ligenix"),
        ({"kolla_base_distro": "ubuntu", "kolla_base_distro_version": "noble"}, "distribution"),
        ({"files": {"kolla/globals.yml": "nova_libvirt_tag: own"}}, "distribution"),
    ],
)
def test_the_refusal_gives_the_line_that_ends_it(tmp_path, variables, source):
    def problems(**more):
        plan = make(PlainSite(tmp_path, **variables, **more))
        cloud = bare_cloud(plan)
        cloud["compute0"]["survey"]["qemu"] = cloud["compute1"]["survey"]["qemu"] = False
        return [*plan.errors, *hosts.problems(plan, cloud)]

    [problem] = problems()
    assert f'"kerbside_qemu_source: {source}"' in problem.fix
    assert problems(kerbside_qemu_source=f" {source.title()}\r") == []


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"kerbside_qemu_source": "alma"}, "almalinux, ligenix"),
        ({"kerbside_qemu_source": True}, "one piece of text"),
        ({"kerbside_qemu_source": "https://pulp/a\ngpgcheck=0"}, "one line"),
        ({"kerbside_qemu_source": "https://me:hunter2@pulp/a"}, "with no login in it"),
        ({"kolla_base_distro_version": "9"}, "set it to ligenix"),
        ({"kolla_enable_nova_libvirt_container": False}, "runs libvirt on its hosts"),
        ({"files": {"kolla/globals.yml": "nova_libvirt_image_full: a:b"}}, "in its place"),
        (
            {"files": {"kolla/globals.yml": "nova_libvirt_tag: '{{ '{{ ansible_facts.a }}' }}'"}},
            "plain values",
        ),
    ],
)
def test_a_source_that_cannot_work_is_refused(tmp_path, variables, said):
    site = PlainSite(tmp_path, **ROCKY | {"kerbside_qemu_source": "almalinux"} | variables)
    [problem] = make(site).errors
    assert (said in str(problem), "hunter2" in str(problem)) == (True, False), problem


def test_the_plan_has_the_sites_image_and_the_mixin_gives_kolla_the_derived_one(tmp_path):
    site = PlainSite(tmp_path, **ROCKY, kerbside_qemu_source="ligenix")
    assert make(site).cloud.libvirt_image.endswith("openstack.kolla/nova-libvirt:2026.2-rocky-10")
    assert f"'{qemu.LOCAL_NAME}'" in (site.mixin / "kolla/globals.yml").read_text()


@pytest.mark.parametrize(
    ("source", "own", "key"),
    [
        ("almalinux", {}, qemu.NAMED["almalinux"].key_url),
        ("almalinux", {f"{recipe.SITES}/own.asc": "key"}, "file:///mnt/own.asc"),
        ("https://pulp/el$releasever/", {}, "https://pulp/el$releasever/repodata/repomd.xml.key"),
        ("http://pulp/el10", {}, ""),
    ],
)
def test_a_key_comes_from_the_site_or_over_tls(tmp_path, source, own, key):
    made = files(PlainSite(tmp_path, **ROCKY, kerbside_qemu_source=source, files=own))
    assert f"gpgcheck=1\ngpgkey={key}\n" in made["source/kerbside-qemu.repo"]


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.list", "deb [trusted=yes] http://mirror/ ./", "signatures"),
        ("a.sources", "Types: deb\r\nTrusted: Yes\r\n", "signatures"),
        ("RPM-GPG-KEY-own", "key", "reads no such file"),
    ],
)
def test_a_file_of_the_sites_that_would_do_no_good_is_refused(tmp_path, name, text, said):
    own = {f"{recipe.SITES}/{name}": text}
    with pytest.raises(Refused, match=said):
        files(PlainSite(tmp_path, kerbside_qemu_source="distribution", files=own))


def test_a_mirror_is_taken_as_windows_saves_it(tmp_path):
    own = {f"{recipe.SITES}/a.sources": "\ufeffTypes: deb\r\nTrusted: no\r\n"}
    made = files(PlainSite(tmp_path, kerbside_qemu_source="distribution", files=own))
    assert made["mirrors/a.sources"] == "Types: deb\nTrusted: no\n"


@pytest.mark.parametrize(
    ("is_current", "step", "must_have", "stops"),
    [
        (True, "", True, []),
        (False, "", True, [True]),
        (False, "", False, [False]),
        (False, "trial", False, [True]),
        (True, "push", True, [False]),
    ],
)
def test_a_run_stops_only_for_a_missing_image(tmp_path, is_current, step, must_have, stops):
    plan = make(PlainSite(tmp_path, **ROCKY, kerbside_qemu_source="almalinux"))
    cloud = bare_cloud(plan)
    for host in plan.groups.hypervisors:
        state = derive.Derived(is_current=is_current, changed=False, failed_step=step, fault="why")
        cloud[host]["derived"] = state
    assert [each for _, each in derived.problems(plan, cloud, must_have)] == stops


def test_dnfs_reason_leaves_out_the_options_that_it_prints():
    error = "You have no key.\nProblem repository: [mirror]\nusername: me\nsslclientkey: /own\n"
    assert derive.reason(error) == "You have no key. Problem repository: [mirror]"


def test_the_build_has_kayobes_proxies_unless_it_is_given_its_own(tmp_path):
    kayobes = {"http_proxy": "http://a", "https_proxy": "http://a", "no_proxy": ["b", "", "c"]}
    own = {"kerbside_image_build_args": {"HTTPS_PROXY": "http://it's"}}
    made = files(PlainSite(tmp_path, kerbside_qemu_source="distribution", **kayobes, **own))
    assert made["environment"].splitlines()[2:] == [
        "export http_proxy=http://a",
        "export https_proxy='http://it'\"'\"'s'",
        "export no_proxy=b,c",
    ]
