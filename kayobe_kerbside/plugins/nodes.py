"""The steps that stage Kerbside's nodes and its database, and decide which nodes restart."""

from datetime import datetime, timezone
from shlex import quote

from kayobe_kerbside import certificates
from kayobe_kerbside.deploy import deploys, node_files, rollout
from kayobe_kerbside.instances import displays
from kayobe_kerbside.onhost import files, node, reach, roll
from kayobe_kerbside.plugins.step import Call, Result, Step
from kayobe_kerbside.plugins.survey import Surveyor
from kayobe_kerbside.problems import NotYet, Problem, Refused
from kayobe_kerbside.site.store import SECRETS
from kayobe_kerbside.wire.sockets import in_url

ROOT_PASSWORD = "database_password"
TURN_SECONDS = 180  # Apart from its drain.


class NodeStep(Step):
    @property
    def folder(self) -> str:
        return f"{self.plan.cloud.config_directory}/kerbside"

    @property
    def engine(self) -> str:
        return self.plan.hosts[self.host].engine

    def files_for(self, name: str) -> dict[str, str]:
        secrets, held = self.store.require(*SECRETS), self.store.certificates()
        if not held:
            where = self.site.where(self.store.certificates_path)
            raise NotYet(
                Problem(
                    "it has no certificate for Kerbside", where, "run kerbside-certificates.yml"
                )
            )
        assert self.plan.certificate
        identity = certificates.load(held, self.plan.certificate, datetime.now(timezone.utc))
        return node_files.render(self.site, self.plan, self.store, name, secrets, identity)

    @property
    def setup(self) -> dict[str, str]:
        """What a job needs to find the node's staged config and its image."""
        image = self.plan.image.name
        return {"container_engine": self.engine, "folder": self.folder, "image": image}

    @property
    def peers(self) -> dict[str, str]:
        """The other nodes, each with the address and port of its API."""
        plan = self.plan
        return {
            name: f"{in_url(plan.hosts[name].address)}:{plan.door.node_ports[0]}"
            for name in plan.our_nodes
            if name != self.host
        }

    @property
    def lease(self) -> int:
        """How long the whole roll may keep other deploys off a node."""
        return len(self.plan.our_nodes) * (self.plan.settings.drain_seconds + TURN_SECONDS)

    def staging(self) -> Call:
        contents = self.files_for(self.host)
        return node.stage, {**self.setup, "contents": contents, "check": self.check}


class Stage(NodeStep, Surveyor):
    def step(self) -> Result:
        """Looks at any host, since any may once have been a node."""
        if self.host not in self.plan.our_nodes:
            return {"seen": self.look({})}
        in_run = self.variables["ansible_play_hosts"]
        outside = {name: peer for name, peer in self.peers.items() if name not in in_run}
        arguments = self.staging()[1] | {
            "run": deploys.this(),
            "lease": self.lease,
            "peers": outside,
            "restart": self.plan.settings.restart,
        }
        seen = self.look({"staging": (roll.stage, arguments)})
        if holder := seen.get("staging", {}).get("holder"):
            deploys.refuse_unless_over(holder, self.host)
            seen = self.look({"staging": (roll.stage, arguments | {"ended": holder})})
            if holder := seen.get("staging", {}).get("holder"):
                raise Refused(deploys.in_the_way(holder, self.host))
        return {"changed": bool(seen.get("staging", {}).get("files")), "seen": seen}


class RolloutStep(NodeStep):
    def step(self) -> Result:
        staged = {host: seen["staging"] for host, seen in self.cloud.items() if "staging" in seen}
        serving = {name for state in staged.values() for name in state["serving"]}
        decided = rollout.decide(self.plan, self.cloud, staged, serving)
        for turn in decided.turns:
            if not set(turn["options"]).isdisjoint(rollout.WAY_IN):
                options = node.ini_options(self.files_for(turn["node"]))
                rollout.refuse_dead_end(self.plan, turn["node"], options, reach.reach)
        self.warn(decided.warnings)
        said = self.changes(
            f"restart {turn['node']}, for {turn['reason']}" for turn in decided.turns
        )
        turns = {} if self.check else {turn["node"]: turn for turn in decided.turns}
        lined_up = {"kerbside_restarting": turns, "kerbside_retiring": decided.retire}
        return {
            "changed": said["changed"] and self.check,
            "turns": turns,
            "database_from": decided.database_from,
            "sources_to": decided.sources_to,
            "queue": [
                {"host": host, "group": group}
                for group, hosts in lined_up.items()
                for host in hosts
            ],
        }


class Sources(NodeStep):
    def step(self) -> Result:
        text = self.files_for(self.plan.our_nodes[0])[node.LIVE]
        return {"changed": bool(self.on_host(node.update_sources, text=text, check=self.check))}


class DatabaseStep(NodeStep):
    def step(self, state: str = "present") -> Result:
        db = self.plan.database
        commands = (
            [["database", "create" if state == "present" else "drop"]] if db.root_user else []
        )
        commands += [["migrate"]] if state == "present" else []
        if self.check or not commands or not self.store.passwords(*SECRETS):
            return {"changed": self.check and bool(commands)}
        root = {
            "user": db.root_user,
            "password": self.store.passwords(ROOT_PASSWORD).get(ROOT_PASSWORD, ""),
        }
        if state == "absent":  # An earlier run may have taken the node's config away.
            self.all_on_host([self.staging()])
        done = self.all_on_host(
            (node.database, {**self.setup, "command": command, "root": root})
            for command in commands
        )
        return {"changed": any(answer["changed"] for answer in done)}


class ImageFits(NodeStep):
    def step(self) -> Result:
        image = self.plan.image.name
        if why := self.on_host(node.misfit, container_engine=self.engine, image=image):
            what = f"{image} can't replace the image that runs there, because {why}"
            fix = "choose another image, or first restore the database that this one last ran on"
            raise Refused(Problem(what, self.host, fix))
        return {}


class Handover(NodeStep):
    def step(self) -> Result:
        """The operator's files on the control host: in external mode, all of Kerbside's."""
        plan = self.plan
        contents = {"openrc.sh": f"export KERBSIDE_API_URL={quote(plan.door.api_url)}\n"}
        if plan.settings.mode == "external":
            contents |= self.files_for(node_files.EXTERNAL)
        contents["deployed"] = "".join(f"{name}\n" for name in plan.parts.nodes or [plan.door.host])
        if (sightings := self.output / displays.FILE).exists():  # Validation's, not ours to remove.
            contents[displays.FILE] = sightings.read_text()
        changed = files.mirror(self.output, contents, self.check)
        return self.changes(f"write {self.output / name}" for name in changed)
