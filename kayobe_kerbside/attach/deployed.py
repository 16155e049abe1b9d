"""Whether Kerbside still runs, as far as the files on the control host tell."""

import re
from pathlib import Path

from kayobe_kerbside.attach import listing, wrapper
from kayobe_kerbside.attach.checkout import PASSWORDS, Checkout
from kayobe_kerbside.problems import truncated_list

_WAY_OUT = "To remove it, run kerbside-destroy.yml while the mixin is attached."


def warnings(site: Checkout, environment: str, kolla_config: Path) -> list[str]:
    state = kolla_config / "kerbside"
    owner = (listing.read(kolla_config / ".environment") or environment).strip()
    if owner == environment and state.is_dir():
        nodes = listing.read(state / "deployed")
        if nodes is None:
            return []
        return [f"Kerbside is still deployed on {truncated_list(nodes.split())}. {_WAY_OUT}"]
    home = site.config if wrapper.is_wrapper(site, environment) else site.environments / environment
    if _was_set_up(home):
        return [
            f"Kerbside may still be deployed: {home / 'kolla'} holds its secrets or certificates, "
            f"and {kolla_config} has no record of it. {_WAY_OUT}"
        ]
    return []


def _was_set_up(home: Path) -> bool:
    passwords = listing.read(home / PASSWORDS) or ""
    has_secrets = re.search(r"^kerbside_\w+:", passwords, re.MULTILINE) is not None
    return has_secrets or any(home.glob("kolla/certificates/kerbside-*"))
