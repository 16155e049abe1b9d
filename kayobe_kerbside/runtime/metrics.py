"""What Prometheus can't learn from the proxy's own metrics, or from Kolla's blackbox exporter.

Those metrics look healthy while the proxy hangs, and that exporter reports the end of a certificate
only if it trusts its CA.
"""

from collections.abc import Mapping
from pathlib import Path

from . import settings, state


def text() -> str:
    gauges = {
        "kerbside_node_proxy_answers": (
            "Whether the proxy completes a SPICE handshake over TLS.",
            int(state.proxy_answers()),
        ),
        "kerbside_node_drained": (
            "Whether an operator has taken the node out of service.",
            int(state.is_drained()),
        ),
        "kerbside_node_certificate_expiry_timestamp_seconds": (
            "When the first certificate in the proxy's chain ends.",
            _expiry(),
        ),
    }
    return "".join(_family(name, meaning, {"": value}) for name, (meaning, value) in gauges.items())


def of_sessions(
    held: int, limit: int, unchecked: int, refusals: Mapping[str, int], dropped: int
) -> str:
    """The daemon's own, which it serves with the proxy's."""
    reasons = {f'{{reason="{reason}"}}': count for reason, count in refusals.items()}
    families = [
        ("kerbside_node_sessions", "Open sessions with Nova's instances.", {"": held}),
        ("kerbside_node_session_limit", "The most that the node admits.", {"": limit}),
        ("kerbside_node_unchecked_sessions", "Those overdue at Keystone.", {"": unchecked}),
        ("kerbside_node_refusals_total", "Channels that the guard refused.", reasons),
        ("kerbside_node_dropped_total", "Connections dropped for lack of room.", {"": dropped}),
    ]
    return "".join(_family(*family) for family in families)


def _family(name: str, meaning: str, values: Mapping[str, int]) -> str:
    kind = "counter" if name.endswith("_total") else "gauge"
    series = "".join(f"{name}{labels} {value}\n" for labels, value in values.items())
    return f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n{series}"


def _expiry() -> int:
    """Reads the end date. The files are replaced only with the containers, so the proxy agrees."""
    from cryptography import x509  # Kerbside's environment has it, and a bare host may not.

    paths = (Path(settings.option(name)) for name in ("proxy_host_cert_path", "cacert_path"))
    chain = x509.load_pem_x509_certificates(b"\n".join(path.read_bytes() for path in paths))
    return int(min(certificate.not_valid_after_utc for certificate in chain).timestamp())
