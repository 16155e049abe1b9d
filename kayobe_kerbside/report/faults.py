"""What each fault on the way through the front door means, and what to do about it."""

from fnmatch import fnmatch

from kayobe_kerbside.problems import playbook

_REDEPLOY = f"Run {playbook('deploy')}"
REISSUE = (
    "Correct kerbside-cert.pem and kerbside-ca.pem in kolla/certificates, then run"
    f" {playbook('deploy')}"
)
_FIREWALLS = (
    "Check that the user's network is in kerbside_client_cidrs, and that every firewall on"
    " the way lets it in"
)

# A pattern for the step, the fault and its detail -> what that means, and the fix. The first
# match counts.
FAULTS = {
    "name no-origin *": (
        "The user's side couldn't be checked from this host",
        "Bring it back, or change kerbside_validate_from",
    ),
    "name * *": (
        "The name in the console URL doesn't resolve",
        "Add it to the users' DNS, or correct kerbside_public_url",
    ),
    "port * *": (
        "The port of the console URL doesn't answer",
        f"{_FIREWALLS}, or correct kerbside_public_url",
    ),
    "tls not-tls *": (
        "The console URL is https, but the port doesn't speak TLS",
        "Correct the scheme in kerbside_public_url",
    ),
    "tls * *": (
        "TLS to the console URL fails",
        "Give HAProxy a valid certificate for that name, or add its CA to kolla/certificates/ca",
    ),
    "vv http-500 *API of Nova*": ("Kerbside can't ask Nova", "Bring Nova's API back"),
    "vv http-500 *API of Keystone*": ("Kerbside can't log in", "Bring Keystone back"),
    "vv http-500 *Unauthorized*": (
        "Keystone refuses Kerbside's password",
        f"{_REDEPLOY}, to bring sources.yaml up to date",
    ),
    "vv http-500 *Forbidden*": (
        "Nova's policy doesn't let Kerbside look the token or its instance up",
        "Reconfigure with the tag nova",
    ),
    "vv http-500 *OperationalError*": ("Kerbside's database is down", "Bring MariaDB back"),
    "vv http-500 *SSL*": (
        "Kerbside doesn't trust Keystone's certificate",
        "Put its CA in kolla/certificates/ca, and deploy again",
    ),
    "vv http-404 *token not found*": (
        "The token has expired, or is another cloud's",
        "Ask for a new console, and open it within [consoleauth] token_ttl",
    ),
    "vv http-404 *no such instance*": (
        "Kerbside can't find the instance in Nova",
        "If it still exists, reconfigure with the tag nova",
    ),
    "vv http-404 *": (
        "The URL is not Kerbside's /nova-console.vv",
        "Make spice_direct_proxy_base_url end in /nova-console.vv",
    ),
    "vv http-401 *Log in again*": ("Keystone rejects the login", "Log in again"),
    "vv http-401 *": ("The URL has no token", "Use the whole URL that Nova gave, with its ?token="),
    "vv http-403 *known user*": (
        "This cloud gives no console for a URL alone",
        "Check the instance with --server, or turn kerbside_require_user off",
    ),
    "vv http-403 *been closed*": (
        "A session on this instance has just been closed, so a URL alone is refused",
        "Check the instance with --server, or wait a few minutes",
    ),
    "vv http-410 *": ("The URL has been used, and gives only one file", "Ask for a new console"),
    "vv http-423 *": ("The instance is paused", "Resume it"),
    "vv http-429 *": (
        "This address has asked too often",
        "Wait a minute, or raise kerbside_rate_limit",
    ),
    "vv http-503 *": ("No Kerbside node is healthy", _REDEPLOY),
    "vv not-vv *": (
        "The URL returns something that is not a console file",
        "Make spice_direct_proxy_base_url end in /nova-console.vv",
    ),
    "vv closed *": (
        "The server hung up, as one that expects TLS does",
        "Check the scheme in kerbside_public_url",
    ),
    "vv * *": ("Kerbside returns no console file", "Read kerbside-api.log on Kerbside's nodes"),
    "plaintext unresolved *": (
        "The host in the console file doesn't resolve",
        "Correct public_fqdn in kerbside.ini",
    ),
    "plaintext closed *": ("Nothing is behind the plaintext port: the proxy is down", _REDEPLOY),
    "plaintext refused *": (
        "The plaintext port refuses: the proxy is down, or firewalled",
        f"Start the proxy. {_FIREWALLS}",
    ),
    "plaintext dropped *": ("The plaintext port doesn't answer", _FIREWALLS),
    "plaintext * *": (
        "The plaintext port is not Kerbside's",
        "Correct public_insecure_port in kerbside.ini",
    ),
    "certificate untrusted *": ("The file's CA doesn't vouch for the proxy's certificate", REISSUE),
    "certificate expired *": (
        "The proxy's certificate has expired",
        f"Replace it, or run {playbook('certificates')}; then deploy",
    ),
    "certificate wrong-subject *": (
        "SPICE clients will refuse the certificate",
        f"Remove proxy_host_subject from the site's kerbside.ini. {_REDEPLOY}",
    ),
    "certificate wrong-name *": (
        "The file names no subject, and the certificate lacks its host",
        REISSUE,
    ),
    "certificate * *": (
        "The TLS port doesn't answer",
        f"{_FIREWALLS}; check public_secure_port in kerbside.ini",
    ),
    "link closed *": (
        "The proxy hangs up after TLS, as it does when its database is down",
        "Bring MariaDB back",
    ),
    "link * *": (
        "The proxy hangs after TLS, as it does after a database outage",
        "Restart Kerbside's proxy",
    ),
    "login denied *": (
        "The proxy refuses the password, which lasts one minute",
        "Fetch a new file, and open it at once. Check the nodes' clocks, and look in"
        " kerbside-proxy.log for a refusal, such as by a node that is full",
    ),
    "login no-cryptography *": (
        "This host can't log in to SPICE",
        "Install python3-cryptography on kerbside_validate_from",
    ),
    "login * *": (
        "The proxy doesn't answer the login",
        "Read kerbside-proxy.log on Kerbside's nodes",
    ),
    "main late *": (
        "The hypervisor drops Kerbside's packets",
        "Let Kerbside reach kerbside_console_ports; for an external one, set"
        " kerbside_external_addresses",
    ),
    "main * *": (
        "The hypervisor refuses Kerbside",
        "Check server_proxyclient_address, the firewall (kerbside_external_addresses for an"
        " external Kerbside) and, with nova_spice_require_secure, the libvirt CA",
    ),
    "picture * *": (
        "The console opens, and no picture comes",
        "Let the display channel through: see firewall_permitted_channels in kerbside.ini",
    ),
    "browser no-wsproto *": (
        "This host can't try a desktop in the browser",
        "Install python3-wsproto on kerbside_validate_from",
    ),
    "browser http-501 *": (
        "Kerbside's image lacks spice-html5 or wsproto, so no desktop opens in a browser",
        "Give SPICE_HTML5_URL in kerbside_image_build_args, or add both to the site's own image",
    ),
    "browser http-404 *": (
        "The load balancer doesn't pass /browser/ on, so no desktop opens in a browser",
        "Reconfigure with the tag loadbalancer, which cuts open desktops",
    ),
    "browser * *": (
        "No picture comes over WebSocket",
        "Let WebSockets through any gateway on the way, or read kerbside-api.log",
    ),
}
# Every other step has one check, which bears its name.
_OF_A_CERTIFICATE = {
    "untrusted": "certificate.chain",
    "expired": "certificate.days",
    "wrong-subject": "certificate.subject",
    "wrong-name": "certificate.subject",
}


def judge(step: str, fault: str, detail: str) -> tuple[str, str, str]:
    """Gives, for a step with a fault, the check that fails, its summary, and the fix."""
    seen = f"{step} {fault} {detail}"
    id = _OF_A_CERTIFICATE.get(fault, "door.secure") if step == "certificate" else f"door.{step}"
    meaning, fix = next(answer for pattern, answer in FAULTS.items() if fnmatch(seen, pattern))
    return id, f"{meaning} ({fault}: {detail})", fix
