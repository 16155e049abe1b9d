"""The button, in each table of instances. An instance's own page shows its row's actions too."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlencode

from django import urls
from django.conf import settings
from django.core import signing
from horizon import tables
from openstack_dashboard import policy

from ..common.sessions import DESKTOP_ROLE
from . import browser, views
from .middleware import PATH

RUNNING = ("ACTIVE", "RESCUE")
_RULES = (("compute", "os_compute_api:os-remote-consoles"),)


class OpenDesktop(policy.PolicyTargetMixin, tables.LinkAction):  # type: ignore[misc]
    name = "kerbside_desktop"
    verbose_name = "Open desktop"

    def allowed(self, request: Any, instance: Any = None) -> bool:
        """Goes by the state. Only a console's request would tell whether the instance has SPICE."""
        task = getattr(instance, "OS-EXT-STS:task_state", None)
        return instance.status in RUNNING and task != "deleting" and self._may(request, instance)

    def _may(self, request: Any, instance: Any) -> bool:
        """Knows our own role too, which Horizon's copy of Nova's policy may not."""
        has_our_role = any(role["name"].lower() == DESKTOP_ROLE for role in request.user.roles)
        return has_our_role or policy.check(
            _RULES, request, self.get_policy_target(request, instance)
        )

    def get_link_url(self, datum: Any = None) -> str:
        """Puts the name in the link, since it would otherwise cost each click a call to Nova."""
        name = signing.Signer(salt=datum.id).sign_object(datum.name)
        query = urlencode({"name": name, "back": self.table.request.path})
        return f"{settings.WEBROOT}{PATH}{datum.id}/?{query}"


class OpenInBrowser(OpenDesktop):
    name = "kerbside_browser"
    verbose_name = "Open in browser"
    attrs = {"target": "_blank"}  # noqa: RUF012

    def allowed(self, request: Any, instance: Any = None) -> bool:
        return bool(views.front_door(request)) and super().allowed(request, instance)

    def get_link_url(self, datum: Any = None) -> str:
        return browser.link(datum)


class AboutViewers(OpenDesktop):
    name = "kerbside_viewers"
    verbose_name = "Get a desktop viewer"

    def get_link_url(self, datum: Any = None) -> str:
        return f"{super().get_link_url(datum)}&viewers"


def add() -> None:
    # This loads the panels in Horizon's own order, and the site's customization after them.
    urls.reverse("horizon:project:instances:index")
    from openstack_dashboard.dashboards.admin.instances.tables import AdminInstancesTable
    from openstack_dashboard.dashboards.project.instances.tables import InstancesTable

    projects, admins = _shown("project") or InstancesTable, _shown("admin") or AdminInstancesTable
    # The first is the button that shows. Opening a console takes it from its user, so an
    # administrator finds it only in the menu.
    places = {InstancesTable: 0, projects: 0, AdminInstancesTable: -1, admins: -1}
    for table, place in places.items():
        if not (actions := list(table._meta.row_actions)):
            raise LookupError(f"the site's table {table.__name__} has no column of actions")
        actions[place:place] = OpenDesktop, OpenInBrowser
        actions.insert(max(len(actions) - 1, 1), AboutViewers)
        table.base_actions.update(
            {each.name: each() for each in (OpenDesktop, OpenInBrowser, AboutViewers)}
        )
        table._meta.row_actions = tuple(actions)


def _shown(dashboard: str) -> Any:
    """Finds the table on that list of instances, which may be the site's own. None with no list."""
    try:
        page = urls.reverse(f"horizon:{dashboard}:instances:index")
    except urls.NoReverseMatch:
        return None
    view = urls.resolve("/" + page.removeprefix(urls.get_script_prefix())).func
    return view.view_initkwargs.get("table_class") or view.view_class.table_class
