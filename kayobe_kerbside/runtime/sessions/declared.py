"""What the last deploy declared. All nodes read one copy, so none can have older profiles."""

import json
from collections.abc import Collection

from ...common.declaration import DEFAULT, HYPERVISOR, KINDS, PROFILE, Declaration
from ...common.profile import Profile
from ..db.rows import Rows
from .tables import DECLARED, Condition

ENTRY = DECLARED.c


def whole(rows: Rows) -> Declaration:
    return {kind: entries(rows, kind) for kind in KINDS}


def replace(rows: Rows, wanted: Declaration) -> bool:
    """Returns whether anything has changed."""
    new = [
        {"kind": kind, "name": name, "value": value}
        for kind, found in wanted.items()
        for name, value in found.items()
    ]
    with rows.transaction() as together:
        if is_due := whole(together) != wanted:
            together.change(DECLARED.delete())
            together.add_all(DECLARED.insert(), new)
    return is_due


def profiles_of(rows: Rows, project_ids: Collection[str]) -> dict[str, Profile]:
    """Gives each project's. One whose profile can't be known is left out."""
    # An instance whose project is unknown may be in any of those that have a profile of their own.
    named = [] if "" in project_ids else [ENTRY.name.in_([DEFAULT, *project_ids])]
    found = entries(rows, PROFILE, *named)
    known = [id for id in project_ids if DEFAULT in found and (id or len(found) == 1)]
    return {id: _profile(found.get(id, found[DEFAULT])) for id in known}


def named_profiles(rows: Rows) -> list[Profile]:
    every = map(_profile, set(entries(rows, PROFILE).values()))
    return sorted(profile for profile in every if profile.name)


def hypervisor(rows: Rows, address: str) -> str:
    """Gives its name in the inventory, or else that address."""
    return entries(rows, HYPERVISOR, ENTRY.name == address).get(address, address)


def entries(rows: Rows, kind: str, *conditions: Condition) -> dict[str, str]:
    found = rows.read(DECLARED.select().where(ENTRY.kind == kind, *conditions))
    return {row.name: row.value for row in found}


def _profile(text: str) -> Profile:
    return Profile(**json.loads(text))
