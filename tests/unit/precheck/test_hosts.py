import pytest

from kayobe_kerbside.agent import listener
from kayobe_kerbside.images import libvirt
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.precheck import hosts
from tests.support.site import PlainSite, bare_cloud, container, healthy_cloud

ROCKY = {"kolla_base_distro": "rocky", "kolla_base_distro_version": "10"}
FOR_ROCKY = libvirt.ADD_SOURCE.format("almalinux") + libvirt.OR_VOUCH
ON_HOST = {"kolla_enable_nova_libvirt_container": False}


def kolla(text):
    return {"files": {"kolla/globals.yml": text}}


def listening(address, port, program):
    return {"address": address, "port": port, "program": program}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    return make(PlainSite(tmp_path_factory.mktemp("site")))


def problems(plan, cloud):
    return list(hosts.problems(plan, cloud))


def test_a_new_a_deployed_and_an_unreachable_cloud_all_pass(plan):
    unreachable = {host: {"error": "no route"} for host in plan.hosts}
    for cloud in bare_cloud(plan), healthy_cloud(plan), unreachable:
        assert problems(plan, cloud) == []


@pytest.mark.parametrize(("choice", "refusals"), [(None, 1), (True, 0), (False, 0)])
def test_a_cloud_on_vnc_has_to_choose(tmp_path, choice, refusals):
    plan = make(PlainSite(tmp_path, kerbside_keep_novnc=choice))
    cloud = bare_cloud(plan)
    cloud["controller0"]["survey"]["nova"]["nova-conductor"]["generated"] = {}
    cloud["compute0"]["survey"]["nova"]["nova-compute"]["generated"] = {"vnc.enabled": "True"}
    found = [(p.where, "kerbside_keep_novnc" in p.fix) for p in problems(plan, cloud)]
    assert found == [("controller0, compute0", True)] * refusals


@pytest.mark.parametrize(
    ("site", "answer", "fix"),
    [
        (ROCKY, None, FOR_ROCKY),
        (kolla("kolla_base_distro: rocky"), None, FOR_ROCKY),
        (kolla("nova_libvirt_tag: 2026.2-rocky-10"), None, FOR_ROCKY),
        ({"kerbside_qemu_has_spice": True}, False, libvirt.ADD_SOURCE.format("distribution")),
        (ON_HOST, False, libvirt.HOST_WAYS_OUT),
        (ON_HOST, None, libvirt.HOST_WAYS_OUT),
        (ROCKY, True, None),
        (ROCKY | ON_HOST, True, None),
        (ROCKY | {"kerbside_qemu_has_spice": True}, None, None),
        (ROCKY | kolla("nova_libvirt_tag: 2026.2-ubuntu-noble"), None, None),
        (ROCKY | kolla("nova_libvirt_image: r:4000/nova-libvirt-spice"), None, None),
        (ROCKY | kolla("nova_libvirt_image_full: r/nova-libvirt-spice@sha256:0a"), None, None),
    ],
)
def test_qemu_is_judged_by_its_answer_or_else_by_its_image(tmp_path, site, answer, fix):
    plan = make(PlainSite(tmp_path, **site))
    cloud = bare_cloud(plan)
    for host in plan.groups.hypervisors:
        cloud[host]["survey"]["qemu"] = answer
    found = [(problem.where, problem.fix) for problem in problems(plan, cloud)]
    assert found == ([("compute0, compute1", fix)] if fix else [])


def test_rocky_is_refused_in_one_line_even_with_no_host_to_ask(tmp_path):
    [problem] = problems(make(PlainSite(tmp_path, hypervisors=400, **ROCKY)), {})
    assert problem.where.endswith("compute4 and 395 more")
    assert "nova-libvirt:2026.2-rocky-10 has no SPICE" in problem.what


def test_a_hypervisor_that_gets_no_spice_needs_none(tmp_path):
    some = {"kerbside_keep_novnc": True, "groups": {"kerbside-hypervisors": ["compute0"]}}
    plan = make(PlainSite(tmp_path, **some, **ON_HOST))
    cloud = healthy_cloud(plan)
    cloud["compute1"]["survey"]["qemu"] = False
    assert problems(plan, cloud) == []


@pytest.mark.parametrize(
    ("host", "listeners", "words"),
    [
        ("compute0", [("0.0.0.0", 6000, "Xorg"), ("::", 6000, "Xorg")], "Xorg listens on 6000"),
        ("controller0", [("*", 13002, "nginx")], "nginx already listens on port 13002"),
        ("controller0", [("10.0.0.10%eth0", 13003, "")], "another service already listens"),
        ("controller0", [("192.0.2.2", 5898, "haproxy")], "haproxy already listens"),
    ],
)
def test_a_listener_in_the_way_is_named_once(plan, host, listeners, words):
    cloud = bare_cloud(plan)
    cloud[host]["survey"]["listeners"] = [listening(*found) for found in listeners]
    [problem] = problems(plan, cloud)
    assert problem.where == host
    assert words in problem.what


def test_listeners_that_belong_there_are_accepted(plan):
    cloud = healthy_cloud(plan)
    cloud["compute0"]["survey"]["listeners"] = [
        listening("10.0.0.12", 5900, "qemu-system-x86"),
        listening("10.0.0.12", 6031, listener.PROGRAM),
        listening("127.0.0.1", 6010, "sshd"),
        listening("::ffff:127.0.0.1", 6011, "java"),
    ]
    cloud["controller0"]["survey"]["listeners"] = [
        listening("10.0.0.10", 13002, "gunicorn"),
        listening("10.0.0.10", 5898, "kerbside-proxy"),
        listening("192.0.2.2", 13002, "haproxy"),
        listening("198.51.100.1", 13002, "nginx"),
    ]
    assert problems(plan, cloud) == []


def test_kollas_shared_front_end_is_not_in_the_way(tmp_path):
    single = kolla("haproxy_single_external_frontend: true")
    plan = make(PlainSite(tmp_path, kerbside_public_url="http://vdi.example.com", **single))
    cloud = bare_cloud(plan)
    cloud["controller0"]["survey"]["listeners"] = [listening("192.0.2.2", 80, "haproxy")]
    assert (plan.door.shared, problems(plan, cloud)) == (True, [])


def test_the_patched_roles_containers_are_not_taken_over(plan):
    cloud = bare_cloud(plan)
    cloud["controller1"]["survey"]["containers"]["kerbside_api"] = container(ours=False)
    [problem] = problems(plan, cloud)
    assert problem.where == "controller1"
    assert "kerbside_mode: kolla" in problem.fix
