"""Looks at a host."""

import time
from collections.abc import Mapping
from functools import partial
from typing import cast

from kayobe_kerbside.agent.survey import survey
from kayobe_kerbside.common.scrub import one_line
from kayobe_kerbside.plan import nova, scheduler
from kayobe_kerbside.run.facts import HostFacts
from kayobe_kerbside.run.task import Call, HostLost, Task


def look(task: Task, more: Mapping[str, Call] = {}, qemu_in: str = "") -> HostFacts:
    """Surveys the host, and makes the calls of ``more`` in the same round trip.

    On a hypervisor, ``qemu_in`` is where to ask QEMU about SPICE: its "image" or its "container".
    """
    plan, own, ask_qemu = task.plan, task.plan.cloud.on(task.host), ""
    if qemu_in and task.host in plan.groups.hypervisors:
        ask_qemu = qemu_in if plan.cloud.libvirt_in_container else "host"
    call = partial(
        survey,
        container_engine=task.engine,
        folder=plan.cloud.config_directory,
        options=[*nova.WATCHED, *scheduler.OPTIONS, "DEFAULT.host"],
        image=plan.image.name if task.host in plan.our_nodes else "",
        ask_qemu=ask_qemu,
        libvirt_image=own.libvirt_image if own.libvirt_image_is_whole else "",
    )
    calls = {**more, "survey": call}  # Last, since it reads the clock.
    try:
        seen = dict(zip(calls, task.on_host_together(calls.values()), strict=True))
    except HostLost as lost:
        task.warn([f"{task.host} is unreachable, and is skipped"])
        return HostFacts(error=one_line(str(lost), limit=200))
    return cast(HostFacts, seen | {"skew": seen["survey"]["time"] - time.time()})
