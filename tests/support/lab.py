"""The deployed lab, for one test. Whatever the test changes through it is undone afterwards."""

import json
import re
import subprocess
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

import ansible_mitogen
import pytest
import requests
import yaml
from harness import cloud, demo, desktop, hosts, network, site, user, viewer
from harness.paths import ENVIRONMENT, KOLLA_CONFIG, LAB, SITE
from harness.releases import NEWEST
from harness.shell import wait_until

from kayobe_kerbside.common import probe, reach

DOOR = f"http://{network.PUBLIC_NAME}:13002"
WEB = f"http://{network.internal('vip')}:13002"
SESSIONS = "kerbside_node_sessions"
PASSWORD = "member-password"
LOGS = "/var/lib/docker/volumes/kolla_logs/_data/kerbside/*.log"
PLAYBOOKS = SITE / "environments/kerbside/ansible"
ALL_BUT_HORIZON = "nova,keystone,loadbalancer,kerbside"
EVERYTHING = "nova,keystone,loadbalancer,horizon,kerbside"
IMPATIENT = ("-e", "__kerbside_start_seconds=25")  # For a node that is meant never to start.
AS_GENERATED = ("--skip-tags", "kayobe-generate-config")
# Many sites run Kayobe with Mitogen, which halves its own generation. The demo runs without it.
MITOGEN = {
    "ANSIBLE_STRATEGY": "mitogen_linear",
    "ANSIBLE_STRATEGY_PLUGINS": str(Path(ansible_mitogen.__file__).parent / "plugins/strategy"),
}
# A test runs in the lab's network, which reaches no package. This mark calls a function earlier.
installs = pytest.mark.installs.with_args


@dataclass
class Run:
    returncode: int
    stdout: str
    output: str

    @property
    def changed(self):
        return len(re.findall(r"^changed: ", self.output, re.MULTILINE))


def failures(report):
    return [check for check in report["checks"] if check["status"] == "fail"]


def statuses(report, id):
    return {check["host"]: check["status"] for check in report["checks"] if check["id"] == id}


def descendants(pid):
    """All that Kayobe started, apart from the janitor, which is there to outlive them."""
    listing = subprocess.run(
        ["pgrep", "--list-full", "--parent", str(pid)], capture_output=True, text=True
    )
    children = [
        int(line.split()[0]) for line in listing.stdout.splitlines() if "janitor" not in line
    ]
    return [pid, *(below for child in children for below in descendants(child))]


class Lab(ExitStack):
    def __init__(self, session=None):
        super().__init__()
        self._session = session
        self._variables = {}
        self.hurried = False  # Whether every command has Mitogen, and not only ``reconfigure``.

    def __getattr__(self, name):
        return getattr(self._session, name)

    def scope(self):
        """For changes that are undone before the test ends."""
        return Lab(self._session)

    def keep_changes(self):
        self.pop_all()

    # The site's config

    def write(self, name, text):
        path = ENVIRONMENT / name
        self.keep(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def keep(self, path):
        if path.exists():
            self.callback(path.chmod, path.stat().st_mode)
            self.callback(path.write_bytes, path.read_bytes())
        else:
            self.callback(path.unlink, missing_ok=True)

    def set(self, **variables):
        self._variables |= variables
        self.write("zz-test.yml", yaml.safe_dump(self._variables))

    def override(self, **options):
        lines = "".join(f"{name} = {value}\n" for name, value in options.items())
        self.write("kolla/config/kerbside/kerbside.ini", f"[kerbside]\n{lines}")

    def passwords(self):
        return yaml.safe_load((ENVIRONMENT / "kolla/passwords.yml").read_text())

    # Commands

    def _run(self, command, env, ok, input=""):
        done = subprocess.run(
            command, env=env, cwd=LAB, input=input, capture_output=True, text=True
        )
        run = Run(done.returncode, done.stdout, done.stdout + done.stderr)
        with (LAB / "tests.log").open("a") as log:
            log.write(f"\n$ {' '.join(map(str, command))}\n{run.output}")
        assert ok is None or ok == (run.returncode == 0), run.output[-3000:]
        return run

    def command(self, *arguments):
        command, env = site.kayobe(list(map(str, arguments)))
        return command, env | (MITOGEN if self.hurried or "reconfigure" in arguments else {})

    def kayobe(self, *arguments, ok=True):
        return self._run(*self.command(*arguments), ok)

    def playbook_arguments(self, names, *arguments):
        paths = [PLAYBOOKS / f"kerbside-{name}.yml" for name in names.split()]
        return ["playbook", "run", *paths, *arguments]

    def playbook(self, names, *arguments, ok=True):
        """``names`` is one playbook, or several with spaces between them."""
        return self.kayobe(*self.playbook_arguments(names, *arguments), ok=ok)

    def reconfigure(self, tags, *arguments, ok=True):
        command = ["overcloud", "service", "reconfigure", "--skip-prechecks", "--tags", tags]
        return self.kayobe(*command, *arguments, ok=ok)

    def validate(self, *arguments, after=""):
        demo.REPORT.unlink(missing_ok=True)
        run = self.playbook(f"{after} validate", *arguments, ok=None)
        assert demo.REPORT.exists(), run.output[-3000:]
        report = json.loads(demo.REPORT.read_text())
        assert report["ok"] == (run.returncode == 0)
        return report

    def assert_healthy(self, *arguments, after=""):
        report = self.validate(*arguments, after=after)
        assert failures(report) == [], failures(report)
        assert set(statuses(report, "door.picture").values()) == {"pass"}
        return report

    def cli(self, *arguments, ok=True, input=""):
        env = site.environment(SITE, KOLLA_CONFIG, NEWEST) | site.client_environment()
        return self._run([*network.enter(), "kayobe-kerbside", *arguments], env, ok, input)

    def plan(self):
        book, result = LAB / "plan.yml", LAB / "plan.json"
        copy = {"dest": str(result), "content": "{{ lookup('kerbside.mixin.plan') | to_json }}"}
        book.write_text(
            yaml.safe_dump(
                [{"hosts": "localhost", "gather_facts": False, "tasks": [{"copy": copy}]}]
            )
        )
        self.kayobe("playbook", "run", book)
        return json.loads(result.read_text())

    # Hosts

    def on(self, host, script, check=True):
        return hosts.on(host, "sh", "-ec", script, check=check)

    def edit(self, host, path, old, new):
        file = hosts.disk(host) / path.lstrip("/")
        before = file.read_text()
        assert old in before
        self.callback(file.write_text, before)
        file.write_text(before.replace(old, new))

    def drop_rule(self, host, zone):
        """Takes the first of our accepts out of the running firewall."""
        command = f"firewall-cmd --zone={zone}"
        first = f"{command} --list-rich-rules | grep accept | sort | head -1"
        self.on(host, f'{command} --remove-rich-rule="$({first})"')

    def has_rules(self, host):
        """In firewalld or nftables, now or after a reboot."""
        look = "firewall-cmd --list-all-zones; nft list tables; ls /etc /etc/systemd/system"
        found = self.on(host, f"set +e; {look}", check=False)
        return bool(re.search("-5900|inet kerbside|kerbside-firewall", found))

    def nft(self, host, rule):
        """Someone else's firewall, ahead of firewalld."""
        chain = "nft add chain inet fault input '{ type filter hook input priority -10; }'"
        self.on(host, f"nft add table inet fault; {chain}; nft add rule inet fault input {rule}")
        self.callback(self.on, host, "nft delete table inet fault")

    def serve(self, host, unit, command):
        self.on(host, f"systemd-run --collect --unit={unit} {command}")
        self.callback(self.on, host, f"systemctl stop {unit}")

    def serve_registry(self):
        """At client:5000."""
        self.serve("client", "registry", "docker-registry serve /opt/standin/conf/registry.yml")
        wait_until(lambda: ":5000" in self.on("client", "ss -Hlnt"), "the registry")

    def hear_haproxy(self):
        """Puts what HAProxy logs into the journal of controller0, as the unit haproxy-log."""
        self.serve("controller0", "haproxy-log", "python3 /opt/standin/haproxy_log.py")
        wait_until(lambda: ":5140" in self.on("controller0", "ss -Hlnu"), "the log's listener")

    def started(self, host):
        return self.on(
            host, "docker inspect -f '{{.Id}} {{.State.StartedAt}}' kerbside_api kerbside_proxy"
        )

    def left_by_destroy(self):
        """Each container, file, policy rule and name in Keystone that is ours."""
        look = (
            "docker ps --all; podman ps --all; ls /var/lib; grep -rl kerbside /etc/kolla || true;"
            " grep -r --include='policy.*' kerbside /etc/kolla || true"
        )
        identity = self.admin.identity
        found = [line for host in hosts.OVERCLOUD for line in self.on(host, look).splitlines()]
        for kind in (identity.users, identity.groups, identity.roles):
            found += [each.name for each in kind()]
        return [each for each in found if "kerbside" in each]

    def query_as_kerbside(self, password):
        """What the database's VIP says to a login and a query."""
        login = f"--host={network.internal('vip')} --user=kerbside --password={quote(password)}"
        ask = f"mariadb {login} --skip-column-names --execute='SELECT DATABASE()' kerbside 2>&1"
        return self.on("controller1", ask, check=False).strip()

    def reach(self, origin, address, port):
        with user.inside(origin):
            return reach.reach([(address, port)])[0]

    def is_healthy(self, node):
        ask = "curl -fsk -m2 http://{0}:13002/healthz || curl -fsk -m2 https://{0}:13002/healthz"
        return hosts.works(node, "sh", "-c", ask.format(network.internal(node)))

    def await_nodes(self, *nodes):
        """Until each is healthy and HAProxy has taken it back. Returns how long the first took."""
        nodes = nodes or hosts.CONTROLLERS
        seconds = wait_until(lambda: all(map(self.is_healthy, nodes)), "Kerbside's nodes")
        time.sleep(5)
        return seconds

    def drain(self, node, *arguments):
        self.callback(self.await_nodes)
        self.callback(self.playbook, "undrain", "--limit", node)
        return self.playbook("drain", "--limit", node, *arguments).output

    def restart_proxy(self, node):
        self.on(node, "docker restart kerbside_proxy")
        self.await_nodes(node)

    def limit_sessions(self, node, most):
        self.callback(self.restart_proxy, node)
        usual, limit = '"max_sessions": 200', f'"max_sessions": {most}'
        self.edit(node, "/var/lib/kerbside/config/runtime.json", usual, limit)
        self.restart_proxy(node)

    # OpenStack

    def user(self, name, **options):
        created = self.admin.identity.create_user(
            **{"name": name, "password": PASSWORD, "domain_id": "default"} | options
        )
        self.callback(self.admin.identity.delete_user, created)
        return created

    def member(self, project_name):
        identity = self.admin.identity
        project = identity.create_project(name=project_name, domain_id="default")
        self.callback(identity.delete_project, project)
        role = identity.find_role("member")
        identity.assign_project_role_to_user(project, self.user(f"{project_name}-member"), role)
        return user.connect(f"{project_name}-member", PASSWORD, project_name)

    def boot(self, connection, flavor=None, image=None, host=None):
        compute = connection.compute
        placed = {"availability_zone": f":{host}"} if host else {}
        server = compute.create_server(
            name="guest",
            flavor_id=flavor or self.flavor,
            image_id=image or self.image,
            networks="none",
            **placed,
        )
        self.callback(self.delete, server)
        wait_until(lambda: server.fetch(compute).status != "BUILD", "the instance")
        return server

    def delete(self, server):
        compute = self.admin.compute
        compute.delete_server(server.id)
        wait_until(
            lambda: (
                server.id not in [s.id for s in compute.servers(details=False, all_projects=True)]
            ),
            "the deletion",
        )

    def console_url(self, server=None):
        return user.console_url(self.admin, (server or self.guest).id)

    def fault(self, url=None, origin="client"):
        """Empty if a console opens from that host, and otherwise the step and its fault."""
        url = url or self.console_url()
        authority = site.client_environment().get("OS_CACERT")
        with user.inside(origin):
            last = probe.probe(url, ca=Path(authority).read_text() if authority else "")[-1]
        return last["fault"] and f"{last['step']} {last['fault']}"

    def viewer(self, url):
        return viewer.viewing(user.download(url))

    def desktop(self, server=None):
        return self.enter_context(desktop.from_file(user.download(self.console_url(server))))

    def metric(self, name, *nodes):
        """The sum over the nodes."""
        ask = "curl -s http://{0}:13002/metrics http://{0}:13003/metrics".format
        text = "".join(self.on(node, ask(node)) for node in nodes or hosts.CONTROLLERS)
        return sum(map(int, re.findall(rf"^{re.escape(name)} (\d+)$", text, re.MULTILINE)))

    def holder(self):
        """The node that has the one open session."""
        [node] = [node for node in hosts.CONTROLLERS if self.metric(SESSIONS, node)]
        return node

    def open_session(self, column):
        """What the history has of the one open session."""
        rows = f"SELECT {column} FROM kerbside.mixin_history WHERE started AND ended IS NULL"
        [value] = cloud.sql(rows).split()
        return value

    def prolong_passwords(self, server):
        """So that only a revocation can kill its files."""
        later = "SET expires = expires + 600"
        cloud.sql(f"UPDATE kerbside.consoletokens {later} WHERE uuid = '{server.id}'")

    def migrate(self, server, host):
        """Returns how Nova says that it ended."""
        compute = self.admin.compute
        before = {each.id for each in compute.migrations(server_id=server.id)}
        compute.live_migrate_server(server, host=host, block_migration="auto")

        def ended():
            new = (
                each for each in compute.migrations(server_id=server.id) if each.id not in before
            )
            return {"completed", "error", "failed"} & {each.status for each in new}

        wait_until(lambda: ended() and not server.fetch(compute).task_state, "the migration", 180)
        return ended().pop()

    def web_login(self, name, base=WEB):
        return requests.post(
            f"{base}/auth", json={"username": name, "password": PASSWORD}, timeout=30
        )
