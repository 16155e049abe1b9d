"""What a deploy tells all nodes at once, through the database, and with no restart."""

from __future__ import annotations

import hashlib
import json

# Their keys are a project's ID or DEFAULT, a node's name, and a hypervisor's address.
PROFILE, NODE, HYPERVISOR = KINDS = "profile", "node", "hypervisor"
DEFAULT = "*"

Declaration = dict[str, dict[str, str]]  # Kind -> key -> value.


def digests(declaration: Declaration) -> dict[str, str]:
    texts = {kind: json.dumps(declaration.get(kind, {}), sort_keys=True) for kind in KINDS}
    return {kind: hashlib.sha256(text.encode()).hexdigest()[:12] for kind, text in texts.items()}
