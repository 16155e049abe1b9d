"""Waits for a run to end, and removes its canaries. A run that has removed them itself kills it."""

import json
import sys
from typing import Any

if __name__ == "__main__":
    orders = json.loads(sys.stdin.read())  # The pipe closes however the run ends.

    # Imported only now, since nearly every janitor is killed before it gets here.
    from keystoneauth1.identity import v3

    from kayobe_kerbside.api import canary, login

    with login.trusting(orders["authorities"]) as bundle:
        auth = v3.Token(orders["url"], orders["token"], project_id=orders["project_id"])
        admin: Any = login.connect(
            auth, orders["verify"] and bundle, orders["interface"], orders["region"]
        )
        for project in admin.identity.projects(name=orders["name"]):
            canary.remove(admin, project)
