"""The requirement that gives another control host the same package as this one."""

import json
from importlib import metadata
from urllib.parse import urlsplit

from kayobe_kerbside.attach.mixin import PACKAGE


def requirement(installed: metadata.Distribution) -> str:
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if "vcs_info" not in origin:
        return f"{PACKAGE}=={installed.version}"
    url = origin["url"]
    parts = urlsplit(url)
    if parts.scheme != "ssh":  # Anywhere else, a user name can be a token.
        url = url.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
    return f"{PACKAGE} @ {origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}"
