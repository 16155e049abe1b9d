"""What Prometheus can't learn from the proxy's own metrics, or from Kolla's blackbox exporter.

Those metrics look healthy while the proxy hangs, and that exporter reports the end of a certificate
only if it trusts its CA.
"""

from __future__ import annotations

from pathlib import Path

from . import settings, state


def text() -> str:
    gauges = {
        "kerbside_node_proxy_answers": (
            "Whether the proxy completes a SPICE handshake over TLS.",
            int(state.proxy_answers()),
        ),
        "kerbside_node_certificate_expiry_timestamp_seconds": (
            "When the first certificate in the proxy's chain ends.",
            _expiry(),
        ),
    }
    return "".join(
        f"# HELP {name} {meaning}\n# TYPE {name} gauge\n{name} {value}\n"
        for name, (meaning, value) in gauges.items()
    )


def _expiry() -> int:
    """These files are replaced only along with the containers, so the proxy has the same."""
    from cryptography import x509  # Kerbside's environment has it, and a bare host may not.

    paths = (Path(settings.option(name)) for name in ("proxy_host_cert_path", "cacert_path"))
    chain = x509.load_pem_x509_certificates(b"\n".join(path.read_bytes() for path in paths))
    return int(min(certificate.not_valid_after_utc for certificate in chain).timestamp())
