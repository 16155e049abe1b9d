"""Runs a job that calls OpenStack, whose client is then loaded once and not in each fork."""

import kayobe_kerbside.api.connection  # noqa: F401
from kayobe_kerbside.ansible.adapter import Adapter


class ActionModule(Adapter):
    pass
