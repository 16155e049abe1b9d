"""Waits for a run to end, and removes its canaries. A run that has removed them itself kills it."""

import json
import sys

if __name__ == "__main__":
    orders = json.loads(sys.stdin.read())  # The pipe closes however the run ends.

    # Imported only now, since nearly every janitor is killed before it gets here.
    from keystoneauth1 import access
    from keystoneauth1.identity.access import AccessInfoPlugin

    from kayobe_kerbside.api import login
    from kayobe_kerbside.canary import resources

    with login.trusting(orders["authorities"]) as bundle:
        # The run's own token, as it is: Keystone may refuse to exchange it for another.
        auth = AccessInfoPlugin(access.create(**orders["login"]))
        admin = login.connect(
            auth, orders["verify"] and bundle, orders["interface"], orders["region"]
        )
        resources.sweep(admin, orders["project_id"], orders["name"])
