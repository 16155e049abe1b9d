"""Refuses a Kerbside that lacks something which the runtime relies on."""

import importlib
import inspect
import sys
from collections.abc import Collection
from contextlib import redirect_stdout
from functools import reduce

from ..settings import CommandError

# Module -> its names. Those of a function's parameters that we pass by name are in brackets.
NAMES = {
    "kerbside.api": """
        app OPENSTACK_CLIENT KEYSTONE_V3 KEYSTONE_EXCEPTIONS KEYSTONE_CLIENT KEYSTONE_SESSION
        ConsolesDirectVirtViewer.get flask session_is_admin session_username verify_token
        NovaToken.get VIRTVIEWER_TEMPLATE ConsolesProxyVirtViewer.get Auth.delete
        jwt.token_in_blocklist_loader
    """,
    "kerbside.config": """
        config.API_GRPC_WORKERS config.KEYSTONE_ACCESS_GROUP config.KEYSTONE_ADMIN_GROUP
        config.KEYSTONE_SERVICE_AUTH_PROJECT config.KEYSTONE_SERVICE_AUTH_USER config.NODE_NAME
        config.PROMETHEUS_METRICS_ADDRESS config.PROMETHEUS_METRICS_PORT config.PROXY_HOST_SUBJECT
        config.PUBLIC_FQDN config.PUBLIC_INSECURE_PORT config.PUBLIC_SECURE_PORT config.VDI_ADDRESS
        config.VDI_INSECURE_PORT config.VDI_SECURE_PORT config.CACERT_PATH config.model_copy
        config.CONSOLE_TOKEN_DURATION config.KEYSTONE_AUTH_URL config.KEYSTONE_AUTH_VERIFY
        config.KEYSTONE_SERVICE_AUTH_PASSWORD config.KEYSTONE_SERVICE_AUTH_USER_DOMAIN_ID
        config.KEYSTONE_SERVICE_AUTH_PROJECT_DOMAIN_ID
    """,
    "kerbside.consoletoken": "create_token(source,uuid)",
    "kerbside.db": """
        ENGINE add_audit_event(source,uuid) add_console(source,uuid,hypervisor,insecure_port,name)
        get_console get_consoles get_source get_sources get_terminations_for_node
        remove_channel_by_ref remove_console(source,uuid) terminate_session(reason)
        AuditEvent.source AuditEvent.timestamp AuditEvent.uuid Console.discovered Console.hypervisor
        Console.insecure_port Console.secure_port Console.source Console.uuid ConsoleToken.expires
        ConsoleToken.session_id ConsoleToken.source ConsoleToken.uuid SessionTermination.session_id
        record_channel_info_by_ref(session_id) remove_node_channels AuditEvent.pid
        ProxyChannel.channel_id ProxyChannel.client_ip ProxyChannel.connection_ref
        Source.deleted Source.name Source.type
    """,
    "kerbside.main": "cli _parse_sources _run_rust_proxy",
    "kerbside.proxy_supervisor": "launch_rust_proxy(cfg) terminate_child",
    "kerbside.rpc.kerbside_pb2": """
        AuthorizeConnectionReply Denied AuthorizeConnectionRequest.CHANNEL_TYPE_FIELD_NUMBER
        AuthorizeConnectionRequest.CLIENT_PORT_FIELD_NUMBER
        AuthorizeConnectionRequest.CONNECTION_ID_FIELD_NUMBER Target.CA_CERT_FIELD_NUMBER
        Target.HYPERVISOR_IP_FIELD_NUMBER Target.SECURE_PORT_FIELD_NUMBER
        Target.SESSION_ID_FIELD_NUMBER StatusReply.ERROR_FIELD_NUMBER
    """,
    "kerbside.rpc.server": """
        KerbsideProxyServicer.AuthorizeConnection KerbsideProxyServicer.RegisterChannel
        serve
    """,
    "kerbside.rpc.servicer": "build_firewall_policy",
    "oslo_policy.policy": "Enforcer",
}


def check(without: Collection[str] = ()) -> None:
    """Refuses a Kerbside that lacks what we wrap. This process has no need to load ``without``."""
    with redirect_stdout(sys.stderr):  # Kerbside prints as it is imported.
        missing = [name for module in NAMES if module not in without for name in _missing(module)]
    if missing:
        raise CommandError(
            f"This image's Kerbside doesn't fit the mixin, since it lacks {', '.join(missing[:4])}."
            " Use an image with the Kerbside that this release of the mixin pins"
        )


def _missing(name: str) -> list[str]:
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        return [error.name or name]
    return [f"{name}.{each}" for each in NAMES[name].split() if not _has(module, each)]


def _has(module: object, wanted: str) -> bool:
    path, _, parameters = wanted.rstrip(")").partition("(")
    try:
        found = reduce(getattr, path.split("."), module)
    except AttributeError:
        return False
    if not parameters:
        return True
    return callable(found) and set(parameters.split(",")) <= set(
        inspect.signature(found).parameters
    )
