"""What attach and detach will do to a site. Nothing here writes."""

from dataclasses import replace
from pathlib import Path

from kayobe_kerbside.attach import copy, deployed, listing, wrapper
from kayobe_kerbside.attach.changes import FileChange, Work
from kayobe_kerbside.attach.checkout import PASSWORDS, Checkout
from kayobe_kerbside.attach.graph import MIXIN
from kayobe_kerbside.problems import Problem, Refused, collecting, refusing, truncated_list


def attach(site: Checkout, named: str | None, *, create: bool = False) -> Work:
    name = _environment_to_attach(site, named, create)
    graph = site.graph
    unlisted = MIXIN not in graph.loaded_by(name)
    if unlisted:
        graph = graph.changed(name, [*graph.listed.get(name, []), MIXIN])
    work = Work()
    with refusing() as problems:
        # The copy comes first: Kayobe can't run while an environment lists a missing folder.
        with collecting(problems):
            copy.update(site.copy, graph, work)
        if name not in site.graph.listed:
            problems += wrapper.obstacles(site, name)
            wrapper.create(site, name, work)
        elif unlisted:
            path, text = _listing(site, name)
            added = listing.add(text, MIXIN, path)
            work.changes.append(FileChange(path, f"listed {MIXIN}", text, added))

    if name not in site.graph.listed or wrapper.is_wrapper(site, name):
        wrapper.make_default(site, name, work)
    return work


def detach(site: Checkout, named: str | None, kolla_config: Path) -> Work:
    name = _environment_to_detach(site, named)
    graph = site.graph
    work = Work()
    if name and MIXIN in graph.listed[name]:
        work.warnings += deployed.warnings(site, name, kolla_config)
        _unlist(site, name, kolla_config, work)
        graph = graph.changed(name, [other for other in graph.listed[name] if other != MIXIN])
    if name and MIXIN in graph.loaded_by(name):
        through = truncated_list(
            sorted(n for n in graph.loaded_by(name) if MIXIN in graph.listed.get(n, []))
        )
        fix = f"detach that environment, or take it off the list of {name}"
        where = str(site.environments / name)
        raise Refused(Problem(f"also gets the mixin through {through}", where, fix))

    if users := graph.users():
        copy.reorder(site.copy, graph, work)
        work.notes.append(f"{site.copy} stays, for {truncated_list(users)}.")
    else:
        copy.remove(site.copy, work)
    return work


def _environment_to_attach(site: Checkout, named: str | None, create: bool) -> str:
    known = site.graph.listed
    name = site.selected(named) or wrapper.existing(site)
    if name in known:
        return name
    wanted = name or wrapper.DEFAULT_NAME
    # A site can keep environments that it doesn't deploy. Its passwords show where its cloud is.
    in_base = (site.config / PASSWORDS).exists() and not any(
        (site.environments / other / PASSWORDS).exists() for other in known
    )
    if wanted not in known and (create or not known or (in_base and not name)):
        return wanted
    otherwise = "If the cloud runs with no environment, pass --create and a new name"
    if name:
        unknown = site.unknown(name)
        raise Refused(replace(unknown, fix=f"{unknown.fix}. {otherwise}"))
    fix = f"pass --environment with one of {truncated_list(known)}. {otherwise}"
    raise Refused(Problem("no environment is selected", str(site.environments), fix))


def _environment_to_detach(site: Checkout, named: str | None) -> str | None:
    """Chooses it. None when no environment loads the mixin, and at most the copy is left."""
    name = site.selected(named) or wrapper.existing(site)
    if name in site.graph.listed:
        return name
    users = site.graph.users()
    if not users:
        return None
    if name:
        raise Refused(site.unknown(name))
    fix = f"pass --environment with one of {truncated_list(users)}"
    raise Refused(Problem("no environment is selected", str(site.environments), fix))


def _unlist(site: Checkout, name: str, kolla_config: Path, work: Work) -> None:
    needed = any(name in listed for listed in site.graph.listed.values())
    if wrapper.is_untouched(site, name) and not needed:
        wrapper.remove(site, name, kolla_config, work)
        return
    path, text = _listing(site, name)
    removed = listing.remove(text or "", MIXIN, path)
    work.changes.append(FileChange(path, f"no longer lists {MIXIN}", text, removed))
    if wrapper.is_wrapper(site, name):
        work.notes.append(f"The environment {name} stays, since the site has built on it.")


def _listing(site: Checkout, name: str) -> tuple[Path, str | None]:
    path = site.environments / name / listing.FILE
    if path.is_symlink():
        what = "is a link, so a change to it could reach other environments"
        fix = "change its list by hand, or replace the link with a file; then run this again"
        raise Refused(Problem(what, str(path), fix))
    return path, listing.read(path)
