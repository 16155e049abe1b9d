"""Where the harness keeps things."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
STANDIN = ROOT / "tools/standin"
GUEST = ROOT / "tools/guest"
KOLLA = ROOT / "tools/kolla"

LAB = BUILD / "lab"
SITE = LAB / "site/etc/kayobe"
ENVIRONMENT = SITE / "environments/lab"
KOLLA_CONFIG = LAB / "site/etc/kolla"

# What takes minutes to install and doesn't depend on the checkout.
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kayobe-kerbside"
# The running hosts' disks. Namespaces are the machine's, so there is one lab a machine.
STATE = CACHE / "running"
