"""What an upgrade from the last release must keep."""

import re

from harness import cloud, viewer

from tests.support import staying
from tests.support.sessions import api, await_end, connected, file_of, listed, shown

_COLUMNS = """number, id, source, server_id, server_name, project_id, project_name, user_id,
user_name, address, node, ref, reason, closed_by, seen, started, ended"""


def ended_sessions():
    return set(cloud.sql(f"SELECT {_COLUMNS} FROM kerbside.mixin_history WHERE ended").splitlines())


def keeps_a_desktop_and_the_history(lab, deploy):
    """``deploy`` upgrades the lab, and returns what it printed."""
    guest = lab.guest
    with lab.scope() as earlier:
        connected(earlier, file_of(lab.admin, guest))
        [past] = listed(lab, guest)
    await_end(lab, past["id"])
    history = ended_sessions()

    with viewer.viewing(file_of(lab.admin, guest)):
        staying.expire_passwords(guest)
        [session] = listed(lab, guest)
        counts = re.findall(r"Sessions on \w+: (\d+) handed over, (\d+) cut", deploy())
        handed, cut = (sum(map(int, each)) for each in zip(*counts, strict=True))
        assert (handed > 0, cut) == (True, 0)
        staying.has_followed(handed)
        [now] = listed(lab, guest)
        assert now == session | {"node": now["node"], "viewer": None, "profile": None}
        assert shown(lab, now["id"])["moves"]
        _, done = api(lab.admin.session.get_token(), "/close", {"ids": [now["id"]]})
        assert [row["reason"] for row in done["sessions"]] == ["closed"]
    assert history < ended_sessions()
