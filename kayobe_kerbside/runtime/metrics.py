"""What Prometheus can't learn from the proxy's own metrics, or from Kolla's blackbox exporter.

Those metrics look healthy while the proxy hangs, and that exporter reports the end of a certificate
only if it trusts its CA.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from . import settings, state
from .sessions.figures import Figures

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 1, 4)
_BYTES = (1e3, 1e4, 1e5, 3e5, 1e6, 3e6, 1e7, 1e8)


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
            certificate_end(),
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


class Histogram:
    def __init__(self, label: str, bounds: Sequence[float]) -> None:
        self._label, self._sum = label, 0.0
        self._counts = dict.fromkeys((*bounds, float("inf")), 0)

    def observe(self, value: float) -> None:
        self._sum += value
        for bound in self._counts:
            self._counts[bound] += value <= bound

    def series(self) -> dict[str, float]:
        label = self._label
        bounds = {f"{at:g}".replace("inf", "+Inf"): count for at, count in self._counts.items()}
        buckets = {f'_bucket{{{label},le="{bound}"}}': count for bound, count in bounds.items()}
        return {**buckets, f"_sum{{{label}}}": self._sum, f"_count{{{label}}}": bounds["+Inf"]}


class Distributions:
    """Each open session adds its figures at each beat. No label names a user or an instance."""

    def __init__(self) -> None:
        self._trips = [Histogram(f'side="{side}"', _SECONDS) for side in ("user", "hypervisor")]
        self._rates = [Histogram(f'direction="{way}"', _BYTES) for way in ("to_user", "from_user")]
        self._stalled = 0

    def observe(self, sessions: Sequence[Figures]) -> None:
        self._stalled = sum(each.viewer_stalled for each in sessions)
        for each in sessions:
            trips = each.user_round_trip_ms, each.hypervisor_round_trip_ms
            rates = each.bytes_to_user_per_second, each.bytes_from_user_per_second
            values = *(ms and ms / 1000 for ms in trips), *rates
            for histogram, value in zip((*self._trips, *self._rates), values, strict=True):
                if value is not None:
                    histogram.observe(value)

    def text(self, node_delay_ms: float | None) -> str:
        trips, rates = (a.series() | b.series() for a, b in (self._trips, self._rates))
        delay = (node_delay_ms or 0) / 1000
        families: list[tuple[str, str, Mapping[str, float], str]] = [
            ("kerbside_session_round_trip_seconds", "From the node.", trips, "histogram"),
            ("kerbside_session_bytes_per_second", "Of all channels.", rates, "histogram"),
            ("kerbside_node_stalled_sessions", "Viewers that don't read.", {"": self._stalled}, ""),
            ("kerbside_node_delay_seconds", "What the node itself takes.", {"": delay}, ""),
        ]
        return "".join(_family(*family) for family in families)


def _family(name: str, meaning: str, values: Mapping[str, float], kind: str = "") -> str:
    kind = kind or ("counter" if name.endswith("_total") else "gauge")
    series = "".join(f"{name}{labels} {value}\n" for labels, value in values.items())
    return f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n{series}"


def certificate_end() -> int:
    """Reads the end date. The files are replaced only with the containers, so the proxy agrees."""
    from cryptography import x509  # Kerbside's environment has it, and a bare host may not.

    paths = (Path(settings.option(name)) for name in ("proxy_host_cert_path", "cacert_path"))
    chain = x509.load_pem_x509_certificates(b"\n".join(path.read_bytes() for path in paths))
    return int(min(certificate.not_valid_after_utc for certificate in chain).timestamp())
