"""The account, the groups and the web UI."""

import json
import uuid

import pytest
import requests
from harness import bare, cloud, horizon, network, user
from harness.hosts import on
from harness.paths import KOLLA_CONFIG

from kayobe_kerbside.keystone.client import Keystone
from kayobe_kerbside.plan import ini, policy
from kayobe_kerbside.plan.projects import OWN
from tests.support.lab import ALL_BUT_HORIZON, DOOR, PASSWORD, WEB, statuses


def members(lab, group):
    identity = lab.admin.identity
    return sorted(member.name for member in identity.group_users(identity.find_group(group)))


def projects(lab):
    """Those on which the account has a role, and those on which the access group has."""
    identity = lab.admin.identity
    holders = {
        "user_id": identity.find_user("kerbside").id,
        "group_id": identity.find_group("kerbside").id,
    }
    return [
        {
            grant.scope["project"]["name"]
            for grant in identity.role_assignments(include_names=True, **{key: id})
        }
        for key, id in holders.items()
    ]


def refuse(lab, packets):
    """On the host that has the VIP."""
    lab.nft("controller0", f"{packets} reject with tcp reset")


def said(run):
    return " ".join(run.output.split())


def test_our_roles_are_only_on_a_project_that_can_hold_nothing(lab):
    assert projects(lab) == [{OWN}, {OWN}]
    id = lab.admin.identity.find_project(OWN).id
    nova = lab.admin.compute.get(f"/os-quota-sets/{id}").json()["quota_set"]
    assert [nova[name] for name in ("instances", "cores", "key_pairs")] == [0, 0, 0]
    assert set(lab.admin.network.get(f"/quotas/{id}").json()["quota"].values()) == {0}


@pytest.mark.slow
def test_old_grants_go_only_once_no_node_needs_them(lab):
    identity = lab.admin.identity
    for kind, role, old in ("user", "kerbside", "service"), ("group", "kerbside-login", "admin"):
        holder = getattr(identity, f"find_{kind}")("kerbside")
        assign = getattr(identity, f"assign_project_role_to_{kind}")
        assign(identity.find_project(old), holder, identity.find_role(role))
        unmoved = {kind: {"kayobe_kerbside_moved": False}}
        identity.patch(f"/{kind}s/{holder.id}", json=unmoved, raise_exc=True)
    identity.delete_project(identity.find_project(OWN))
    running = "/var/lib/kerbside/config"
    lab.edit("controller1", f"{running}/kerbside.ini", f"= {OWN}", "= service")
    lab.edit("controller1", f"{running}/runtime.json", "login_project", "unknown")
    both, hooks = [{OWN, "service"}, {OWN, "admin"}], "account groups deploy"

    # Alone, it must give the new grants before the nodes get sources that need them.
    lab.playbook("deploy", "-e", "kerbside_restart=false")
    assert (projects(lab), lab.fault()) == (both, "")
    run = lab.playbook(hooks, "-e", "kerbside_restart=false")
    assert "because Kerbside on controller1 has a restart pending" in said(run)
    assert "because the run leaves out" in said(lab.playbook(hooks, "--limit", "controller0"))
    assert projects(lab) == both
    assert set(statuses(lab.assert_healthy(after=hooks), "keystone.privilege").values()) == {"pass"}
    assert projects(lab) == [{OWN}, {OWN}]


def test_web_login_needs_no_project_admin_and_takes_no_other_domains_group(lab):
    identity = lab.admin.identity
    identity.add_user_to_group(lab.user("erin"), identity.find_group("kerbside"))
    domain = identity.create_domain(name="rival")
    lab.callback(identity.delete_domain, domain)
    lab.callback(identity.update_domain, domain, is_enabled=False)
    theirs = identity.create_group(name="kerbside", domain_id=domain.id)
    intruder = lab.user("intruder")
    identity.add_user_to_group(intruder, theirs)
    # So that only the group keeps this one out.
    role = identity.find_role("kerbside-login")
    identity.assign_project_role_to_user(identity.find_project(OWN), intruder, role)
    admin = identity.find_project("admin")
    identity.update_project(admin.id, name="renamed")
    lab.callback(identity.update_project, admin.id, name="admin")
    assert [lab.web_login(name).status_code for name in ("erin", "intruder")] == [200, 401]


@pytest.mark.slow
def test_the_precheck_finds_what_the_later_hooks_would_refuse_but_passes_with_keystone_down(lab):
    with lab.scope() as wrong:
        wrong.user("taken")
        wrong.set(kerbside_keystone_user="taken", kerbside_users=["nobody"])
        output = said(lab.playbook("precheck", ok=False))
        assert "Keystone has a user taken that the mixin didn't make" in output
        assert "the user nobody is not in Keystone" in output
    with lab.scope() as cut_off:
        refuse(cut_off, f"ip saddr {network.internal('control')} tcp dport 5000")
        assert "the control host doesn't" in said(lab.playbook("precheck", ok=False))
    refuse(lab, "tcp dport 5000")
    assert "the control host can't connect" in said(lab.playbook("precheck"))


@pytest.mark.slow
def test_destroy_finishes_without_keystone_and_the_database(lab):
    passwords = lab.passwords()
    lab.callback(lab.reconfigure, ALL_BUT_HORIZON)
    refuse(lab, f"ip daddr {network.internal('vip')} tcp dport {{ 3306, 5000 }}")
    output = said(lab.playbook("destroy", "-e", "kerbside_destroy_data=true"))
    assert "Kerbside's account, roles, endpoints and project could not be looked for" in output
    assert "It stays, and so do the secrets" in output
    left = {path.name for path in KOLLA_CONFIG.glob("kerbside*") if path.is_file()}
    assert left <= {"kerbside-report.json"}
    assert not list(KOLLA_CONFIG.glob("kerbside/*"))
    assert lab.passwords() == passwords


def test_the_account_is_no_administrator_and_cannot_be_locked_out(lab):
    for _ in range(4):
        with pytest.raises(Exception, match="401"):
            user.connect("kerbside", "wrong", OWN).authorize()
    account = user.connect("kerbside", lab.passwords()["kerbside_keystone_password"], OWN)
    assert account.session.auth.get_access(account.session).role_names == ["kerbside"]
    assert account.compute.get("/servers?all_tenants=1").status_code == 403
    with pytest.raises(Exception, match=r"40[34]"):
        user.console_url(account, lab.guest.id)
    assert account.identity.get("/users").status_code == 403


def test_our_rules_repeat_the_real_defaults_and_our_keys_are_kerbsides_own(lab):
    script = (
        "import json; from keystone.common import policies as k; from nova import policies as n;"
        "print(json.dumps({r.name: r.check_str for r in [*k.list_rules(), *n.list_rules()]}))"
    )
    real = json.loads(on("controller0", "/opt/openstack/bin/python", "-c", script))
    ours = policy.EVERY["nova"] | policy.EVERY["keystone"]
    assert {name: real[name] for name in ours} == ours
    script = "from kerbside.config import Config; print(*Config.model_fields)"
    keys = on(
        "controller0", "docker", "exec", "kerbside_api", "python3", "-c", script
    ).splitlines()[-1]
    assert set(keys.lower().split()) == ini.KEYS.keys()


@pytest.mark.slow
def test_members_log_in_others_are_refused_and_nobody_bypasses_the_guard(lab):
    for name in ("alice", "boss", "stranger"):
        lab.user(name)
    identity = lab.admin.identity
    identity.add_user_to_group(lab.user("by-hand"), identity.find_group("kerbside"))
    lab.set(kerbside_users="alice", kerbside_admins=["boss"])
    lab.playbook("groups")
    assert members(lab, "kerbside") == ["alice", "boss", "by-hand"]
    assert members(lab, "kerbside-admins") == ["boss"]
    assert lab.fault() == ""  # Kerbside now knows the guest.

    direct = f"{WEB}/console/direct/kolla/{lab.guest.id}/console.vv"
    with horizon.browser() as browser:

        def log_in(name):
            page = browser.new_context().new_page()
            page.goto(WEB)
            page.fill("#username", name)
            page.fill("#password", PASSWORD)
            with page.expect_response(f"{WEB}/auth") as reply:
                page.click("button")
            return page, reply.value.status

        assert log_in("stranger")[1] == 401
        for name, status in {"alice": 403, "boss": 409}.items():
            page, logged_in = log_in(name)
            assert logged_in == 200
            page.wait_for_url(lambda url: url.rstrip("/") != WEB)
            page.goto(f"{WEB}/console")
            assert lab.guest.id in page.content()
            assert page.request.get(direct).status == status
        assert "198.51.100.20" not in page.request.get(direct).text()

    alice = user.connect("alice", PASSWORD, OWN)
    assert alice.session.auth.get_access(alice.session).role_names == ["kerbside-login"]
    assert alice.compute.get("/servers").status_code == 403
    assert alice.compute.get(f"/servers/{lab.guest.id}").status_code == 404
    assert alice.identity.get("/users").status_code == 403

    lab.set(kerbside_users=[], kerbside_admins=[])
    lab.playbook("groups")
    assert (members(lab, "kerbside"), members(lab, "kerbside-admins")) == (["by-hand"], [])


def test_users_whom_kerbside_cannot_log_in_are_refused_by_name(lab):
    identity = lab.admin.identity
    domain = identity.create_domain(name="elsewhere")
    lab.callback(identity.delete_domain, domain)
    lab.callback(identity.update_domain, domain, is_enabled=False)
    lab.user("foreigner", domain_id=domain.id)
    lab.user("local")
    provider = identity.create_identity_provider(id="sso", domain_id="default")
    mapping = identity.create_mapping(
        id="sso", rules=[{"local": [{"user": {"name": "{0}"}}], "remote": [{"type": "x"}]}]
    )
    lab.callback(identity.delete_mapping, mapping)
    lab.callback(identity.delete_identity_provider, provider)
    identity.create_federation_protocol("sso", id="openid", mapping_id="sso")
    federated = [
        {"idp_id": "sso", "protocols": [{"protocol_id": "openid", "unique_id": "visitor"}]}
    ]
    made = identity.post(
        "/users", json={"user": {"name": "visitor", "federated": federated}}, raise_exc=True
    )
    lab.callback(identity.delete_user, made.json()["user"]["id"])

    lab.set(kerbside_users=["local", "nobody", "foreigner"], kerbside_admins=["visitor"])
    output = lab.playbook("groups", ok=False).output
    for said in (
        "nobody is not in Keystone",
        "foreigner is in the domain elsewhere",
        "visitor is federated",
    ):
        assert said in output
    assert members(lab, "kerbside") == []


def test_the_public_side_serves_only_the_console_file_and_the_sessions(lab):
    def status(base, path):
        return requests.get(base + path, timeout=10).status_code

    for path in ("/nova-console.vv", "/v1/sessions", "/v1/sessions/%2e%2e%2f%2e%2e%2fconsole"):
        assert status(DOOR, path) == 401
    for path in ("/", "/auth", "/console", "/healthz", "/nova-console.vv/../console", "/static/x"):
        assert status(DOOR, path) == 404
    assert status(WEB, "/") == 200


@pytest.mark.slow
def test_one_address_is_limited_and_another_is_not(lab):
    with user.inside("client"), requests.Session() as session:
        replies = [session.get(f"{DOOR}/").status_code for _ in range(700)]
    lab.callback(lab.on, "controller0", "docker restart -t0 haproxy; sleep 5")
    assert set(replies[:500]) == {404}
    assert replies[-1] == 429
    assert lab.fault(origin="control") == ""


@pytest.mark.slow
def test_web_login_works_after_a_console_and_no_token_reaches_a_log(lab):
    """A bare Kerbside beside ours shows that each fault is real, and that this test can see it."""
    identity = lab.admin.identity
    identity.add_user_to_group(lab.user("dave"), identity.find_group("kerbside"))
    lab.hear_haproxy()

    with bare.kerbside(bare.node_files()):
        query = lab.console_url().partition("?")[2]  # Only now, since it is good for a minute.
        token, unknown = query.partition("=")[2], str(uuid.uuid4())
        assert requests.get(f"{bare.URL}/nova-console.vv?{query}").status_code == 200
        assert "NoneType" in lab.web_login("dave", bare.URL).text
        assert token in bare.logs("bare_api")

    lab.on("controller1", "docker restart kerbside_api")
    lab.await_nodes()
    tokens, cookies = [token], []
    for _ in range(6):
        tokens.append(lab.console_url().partition("=")[2])
        assert requests.get(f"{DOOR}/nova-console.vv?token={tokens[-1]}").status_code == 200
        assert unknown not in requests.get(f"{DOOR}/nova-console.vv?token={unknown}").text
    for _ in range(6):
        login = lab.web_login("dave")
        assert login.status_code == 200
        cookies.append(login.json()["access_token"])
        assert requests.get(f"{WEB}/source", cookies={"access_token_cookie": cookies[-1]}).ok

    read = (
        "cat /var/lib/docker/volumes/kolla_logs/_data/kerbside/*; docker logs kerbside_api"
        " 2>&1; journalctl -o cat"
    )
    logs = "".join(lab.on(host, read) for host in ("controller0", "controller1"))
    assert "API request parsed" in logs
    assert "GET /nova-console.vv HTTP" in logs
    assert " nova_api_front " in logs
    for secret in (
        *tokens,
        unknown,
        PASSWORD,
        cloud.PASSWORD,
        *(cookie.split(".")[1] for cookie in cookies),
    ):
        assert secret not in logs


def test_kerbside_asks_its_own_regions_nova_though_anothers_comes_first(lab):
    identity, url = lab.admin.identity, lab.console_url()
    nova = next(identity.services(type="compute"))
    lab.callback(identity.delete_region, identity.create_region(id="Other"))
    nowhere = f"http://{network.internal('vip')}:9/v2.1"

    def first_nova():
        session = user.connect().session
        return session.get_endpoint(service_type="compute", interface="internal")

    while first_nova() != nowhere:  # The catalog is in the order of random ids.
        endpoint = identity.create_endpoint(
            service_id=nova.id, region_id="Other", interface="internal", url=nowhere
        )
        lab.callback(identity.delete_endpoint, endpoint)
        url = lab.console_url()
    assert lab.fault(url) == ""


def test_a_role_that_another_regions_account_has_is_not_removed(lab):
    keystone, identity = Keystone(lab.admin, check=False), lab.admin.identity
    role, other = keystone.ensure("role", "shared", "a test"), lab.user("kerbside-two")
    grant = identity.find_project(OWN), other, role
    identity.assign_project_role_to_user(*grant)
    keystone.remove_role("shared")
    assert identity.find_role("shared")
    identity.unassign_project_role_from_user(*grant)
    keystone.remove_role("shared")
    assert not identity.find_role("shared")
