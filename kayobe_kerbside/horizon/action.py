"""The button, in each table of instances. An instance's own page shows its row's actions too."""

from __future__ import annotations

from typing import Any

from django import urls
from django.conf import settings
from django.core import signing
from horizon import tables
from openstack_dashboard import policy

from .middleware import PATH

RUNNING = ("ACTIVE", "RESCUE")


class OpenDesktop(policy.PolicyTargetMixin, tables.LinkAction):  # type: ignore[misc]
    name = "kerbside_desktop"
    verbose_name = "Open desktop"
    policy_rules = (("compute", "os_compute_api:os-remote-consoles"),)

    def allowed(self, request: Any, instance: Any = None) -> bool:
        """Goes by the state. Only a console's request would tell whether the instance has SPICE."""
        task = getattr(instance, "OS-EXT-STS:task_state", None)
        return instance.status in RUNNING and task != "deleting"

    def get_link_url(self, datum: Any = None) -> str:
        """Puts the name in the link, since it would otherwise cost each click a call to Nova."""
        name = signing.Signer(salt=datum.id).sign_object(datum.name)
        return f"{settings.WEBROOT}{PATH}{datum.id}/?name={name}"


def add() -> None:
    # This loads the panels in Horizon's own order, and the site's customization after them.
    urls.reverse("horizon:project:instances:index")
    from openstack_dashboard.dashboards.admin.instances.tables import AdminInstancesTable
    from openstack_dashboard.dashboards.project.instances.tables import InstancesTable

    # The first is the button that shows. Opening a console takes it from its user, so an
    # administrator finds it only in the menu.
    for table, place in ((InstancesTable, 0), (AdminInstancesTable, -1)):
        actions = list(table._meta.row_actions)
        actions.insert(place, OpenDesktop)
        table.base_actions[OpenDesktop.name] = OpenDesktop()
        table._meta.row_actions = tuple(actions)
