"""Keeps every Python name that a release had, whatever has become of it since."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_ROOT = f"{__package__}."
# Old -> new. A module's row covers its members and its modules, apart from those with a row.
RENAMED = {
    "api.canary:DELETE_SECONDS": "api.holdings:DELETE_SECONDS",
    "api.canary:LEASE_SECONDS": "api.lease:SECONDS",
    "attach.site": "attach.checkout",
    "attach.site:Site": "attach.checkout:Checkout",
    "balancerfiles": "deploy.balancer_files",
    "checks.console:Knock": "checks.console:Prober",
    "checks.console:NO_ROOM": "checks.room:NO_ROOM",
    "checks.pools:owed": "checks.pools:pending",
    "checks.report:Report.put_off": "checks.report:Report.defer",
    "checks.seen:playbook": "problems:playbook",
    "commandline": "site.commandline",
    "commandline:Request": "site.commandline:Selection",
    "mixin": "attach.mixin",
    "nodefiles": "deploy.node_files",
    "onhost.beacon": "onhost.listener",
    "onhost.fetch": "wire.fetch",
    "onhost.firewalld:Row": "onhost.firewalld:Access",
    "onhost.knock": "onhost.probe",
    "onhost.knock:Step": "onhost.probe:Attempt",
    "onhost.knock:knock": "onhost.probe:probe",
    "onhost.knock:knock_file": "onhost.probe:probe_file",
    "onhost.node:drain": "onhost.roll:drain",
    "onhost.runtime": "runtime",
    "onhost.runtime.settings:Listener": "runtime.settings:ApiAddress",
    "onhost.scrub": "wire.scrub",
    "onhost.spice": "wire.spice",
    "onhost.spice:AT_ONCE_SECONDS": "wire.ticket:AT_ONCE_SECONDS",
    "onhost.spice:await_main": "wire.ticket:await_main",
    "onhost.spice:login": "wire.ticket:login",
    "onhost.tls": "wire.tls",
    "onhost.tls:Certificate": "wire.peer:Certificate",
    "onhost.tls:certificate": "wire.peer:certificate",
    "onhost.tls:same_subject": "wire.peer:same_subject",
    "onhost.vv": "wire.vv",
    "onhost.wire": "wire.sockets",
    "plan.door:port_clashes": "plan.ports:port_clashes",
    "plan.hosts:Leg": "plan.hosts:Interface",
    "plan.hosts:Parts": "plan.hosts:HostGroups",
    "plan.kolla": "site.kolla.model",
    "plan.nova:is_on": "site.values:is_on",
    "plan.overrides": "site.overrides",
    "plan.piecemeal": "site.partial_render",
    "plan.pools:Flavor": "plan.pools:DeclaredFlavor",
    "plan.site": "site.config",
    "plan.values": "site.values",
    "plugins.identity:ADMIN_PASSWORD": "site.store:ADMIN_PASSWORD",
    "plugins.identity:authorities": "plugins.connection:authorities",
    "plugins.nodes:Database": "plugins.nodes:DatabaseStep",
    "plugins.nodes:Node": "plugins.turn:Node",
    "plugins.nodes:START_SECONDS": "plugins.turn:START_SECONDS",
    "plugins.nodes:Rollout": "plugins.nodes:RolloutStep",
    "plugins.pools:Pools": "plugins.pools:PoolsStep",
    "plugins.survey:Survey": "plugins.survey:SurveyStep",
    "pools.displays": "instances.displays",
    "pools.listing": "instances.listing",
    "pools.listing:Row": "instances.listing:Readiness",
    "rollout": "deploy.rollout",
    "store": "site.store",
    "store:new_secret": "site.passwords:plain",
    "trace.follow:Host": "trace.follow:HostConfig",
    "trace.model:DEFAULT": "site.kolla.variables:DEFAULT",
    "trace.model:GLOBALS": "site.kolla.variables:GLOBALS",
    "trace.model:PASSWORDS": "site.kolla.variables:PASSWORDS",
    "trace.model:Row": "trace.model:Origin",
    "trace.sources:KAYOBES_OWN": "site.overrides:KAYOBES_OWN",
    "trace.sources:kolla_ansible": "site.kolla.installed:kolla_ansible",
    "trace.template": "site.ini_template",
    "trace.variables": "trace.lines",
    "trace.variables:Definition": "site.kolla.variables:Definition",
    "trace.variables:Variables": "trace.lines:Lines",
    "trace.wanted:Wanted": "trace.wanted:Configured",
    "upkeep": "deploy.credentials",
}


def _moved(module: str) -> str | None:
    parent, _, last = module.rpartition(".")
    return RENAMED.get(module) or (f"{RENAMED[parent]}.{last}" if parent in RENAMED else None)


def _member(module: str, name: str) -> Any:
    if new := RENAMED.get(f"{module}:{name}"):
        home, _, name = new.partition(":")
        return getattr(import_module(_ROOT + home), name)
    if (moved := _moved(module)) and name == "__all__":
        return [each for each in vars(import_module(_ROOT + moved)) if not each.startswith("_")]
    if moved and not name.startswith("__"):
        return getattr(import_module(_ROOT + moved), name)
    raise AttributeError(f"module '{_ROOT}{module}' has no attribute '{name}'")


class _Loader(SourceFileLoader):
    """Of a module that has moved, which has no path, or of one in which a name has changed."""

    def exec_module(self, module: ModuleType) -> None:
        own = self.name.removeprefix(_ROOT)
        if self.path:
            super().exec_module(module)
        vars(module)["__getattr__"] = lambda name: _member(own, name)
        for old, new in RENAMED.items():
            owner, _, method = old.removeprefix(f"{own}:").partition(".")
            if old.startswith(f"{own}:") and method:
                kind = getattr(module, owner)
                setattr(kind, method, getattr(kind, new.rpartition(".")[2]))


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if (own := name.removeprefix(_ROOT)) == name:
            return None
        if moved := _moved(own):
            is_package = hasattr(import_module(_ROOT + moved), "__path__")
            return ModuleSpec(name, _Loader(name, ""), is_package=is_package)
        if not any(old.startswith(f"{own}:") for old in RENAMED):
            return None
        if spec := PathFinder.find_spec(name, path):
            spec.loader = _Loader(name, str(spec.origin))
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
