"""The API of sessions: its entries in Keystone's catalog, and its policy."""

import re

from kayobe_kerbside.plan.door import PATH, Door
from kayobe_kerbside.problems import Problem, nearest, refusing
from kayobe_kerbside.site.config import Site

POLICY = "kolla/config/kerbside/policy.yaml"
HELP_DESK = "kerbside-helpdesk"  # The role that the default policy names.


def endpoints(door: Door) -> dict[str, str]:
    urls = {"public": door.url, "internal": door.inside or door.url}
    return {interface: url.removesuffix(PATH) for interface, url in urls.items()}


def policy(site: Site) -> dict[str, str]:
    """Checks the rules. oslo.policy ignores a misspelt name, and an empty rule admits anyone."""
    ours, *theirs = site.files(POLICY, ours=True)
    rules = site.mapping(ours)
    where: dict[str, str] = {}
    known = list(rules)
    for path in theirs:
        rules |= (found := site.mapping(path))
        where |= dict.fromkeys(found, site.where(path))
    used = {name: re.findall(r"\brule:([^\s()]+)", str(rule)) for name, rule in rules.items()}
    with refusing() as problems:
        for name, file in where.items():
            if not (isinstance(rules[name], str) and rules[name].strip()):
                fix = 'write it as one string: "@" for anyone, or "!" for nobody'
                problems.append(Problem(f"{name} is not a rule", file, fix))
            elif name not in known and not any(name in names for names in used.values()):
                fix = f"did you mean {nearest(name, known)}? Rename it"
                problems.append(Problem(f"nothing uses the rule {name}", file, fix))
            for missing in sorted(set(used[name]) - rules.keys()):
                problems.append(Problem(f"{name} needs a rule {missing}", file, "define that too"))
    return rules
