"""Turns a walk through the front door into checks: what each fault means, and what to do."""

import time
from collections.abc import Mapping
from fnmatch import fnmatch

from kayobe_kerbside.checks.report import Report, Verdict, failed, passed, skipped, warned
from kayobe_kerbside.checks.seen import playbook
from kayobe_kerbside.onhost.knock import Step

WARN_DAYS = 30
_REDEPLOY = f"Run {playbook('deploy')}"
_REISSUE = f"Correct kerbside-cert.pem and kerbside-ca.pem in kolla/certificates, then run {playbook('deploy')}"
_FIREWALLS = "Check that the user's network is in kerbside_client_cidrs, and that every firewall on the way lets it in"

# Id -> the step that it judges, and what a pass means.
CHECKS = {
    "door.name": ("name", "The name resolves"),
    "door.port": ("port", "The port answers"),
    "door.tls": ("tls", "The HTTPS certificate is trusted"),
    "door.vv": ("vv", "Kerbside returns a console file"),
    "door.plaintext": ("plaintext", "The plaintext port demands TLS"),
    "door.secure": ("certificate", "The TLS port answers"),
    "certificate.chain": ("certificate", "The file's CA vouches for the certificate"),
    "certificate.subject": ("certificate", "The certificate is the one that the file names"),
    "certificate.names": ("certificate", ""),
    "certificate.days": ("certificate", ""),
    "door.link": ("link", "The proxy answers a SPICE link"),
    "door.login": ("login", "The proxy accepts the password"),
    "door.main": ("main", "The guest's first message arrived through Kerbside"),
}
# Step, fault and detail, as patterns -> the check that fails, what it means, and the fix. The first match counts.
FAULTS = {
    "name no-origin *": ("door.name", "The user's side couldn't be checked from this host", "Bring it back, or change kerbside_validate_from"),
    "name * *": ("door.name", "The name in the console URL doesn't resolve", "Add it to the users' DNS, or correct kerbside_public_url"),
    "port * *": ("door.port", "The port of the console URL doesn't answer", f"{_FIREWALLS}, or correct kerbside_public_url"),
    "tls not-tls *": ("door.tls", "The console URL is https, but the port doesn't speak TLS", "Correct the scheme in kerbside_public_url"),
    "tls * *": ("door.tls", "TLS to the console URL fails", "Give HAProxy a valid certificate for that name, or add its CA to kolla/certificates/ca"),
    "vv http-500 *Unauthorized*": ("door.vv", "Keystone refuses Kerbside's password", f"{_REDEPLOY}, to bring sources.yaml up to date"),
    "vv http-500 *Forbidden*": ("door.vv", "Nova's policy doesn't let Kerbside look the token up", "Reconfigure with the tag nova"),
    "vv http-500 *OperationalError*": ("door.vv", "Kerbside's database is down", "Bring MariaDB back"),
    "vv http-500 *SSL*": ("door.vv", "Kerbside doesn't trust Keystone's certificate", "Put its CA in kolla/certificates/ca, and deploy again"),
    "vv http-404 *token not found*": ("door.vv", "The token has expired, or is another cloud's", "Ask for a new console, and open it within [consoleauth] token_ttl"),
    "vv http-404 *": ("door.vv", "The URL is not Kerbside's /nova-console.vv", "Make spice_direct_proxy_base_url end in /nova-console.vv"),
    "vv http-429 *": ("door.vv", "This address has asked too often", "Wait a minute, or raise kerbside_rate_limit"),
    "vv http-503 *": ("door.vv", "No Kerbside node is healthy", _REDEPLOY),
    "vv not-vv *": ("door.vv", "The URL returns something that is not a console file", "Make spice_direct_proxy_base_url end in /nova-console.vv"),
    "vv closed *": ("door.vv", "The server hung up, as one that expects TLS does", "Check the scheme in kerbside_public_url"),
    "vv * *": ("door.vv", "Kerbside returns no console file", "Read kerbside-api.log on Kerbside's nodes"),
    "plaintext unresolved *": ("door.plaintext", "The host in the console file doesn't resolve", "Correct public_fqdn in kerbside.ini"),
    "plaintext closed *": ("door.plaintext", "Nothing is behind the plaintext port: the proxy is down", _REDEPLOY),
    "plaintext refused *": ("door.plaintext", "The plaintext port refuses: the proxy is down, or firewalled", f"Start the proxy. {_FIREWALLS}"),
    "plaintext dropped *": ("door.plaintext", "The plaintext port doesn't answer", _FIREWALLS),
    "plaintext * *": ("door.plaintext", "The plaintext port is not Kerbside's", "Correct public_insecure_port in kerbside.ini"),
    "certificate untrusted *": ("certificate.chain", "The file's CA doesn't vouch for the proxy's certificate", _REISSUE),
    "certificate expired *": ("certificate.days", "The proxy's certificate has expired", f"Replace it, or run {playbook('certificates')}; then deploy"),
    "certificate wrong-subject *": ("certificate.subject", "SPICE clients will refuse the certificate", f"Remove proxy_host_subject from the site's kerbside.ini. {_REDEPLOY}"),
    "certificate wrong-name *": ("certificate.subject", "The file names no subject, and the certificate lacks its host", _REISSUE),
    "certificate * *": ("door.secure", "The TLS port doesn't answer", f"{_FIREWALLS}; check public_secure_port in kerbside.ini"),
    "link closed *": ("door.link", "The proxy hangs up after TLS, as it does when its database is down", "Bring MariaDB back"),
    "link * *": ("door.link", "The proxy hangs after TLS, as it does after a database outage", "Restart Kerbside's proxy"),
    "login denied *": ("door.login", "The proxy refuses the password, which lasts one minute", "Fetch a new file, and open it at once. Check the nodes' clocks"),
    "login no-cryptography *": ("door.login", "This host can't log in to SPICE", "Install python3-cryptography on kerbside_validate_from"),
    "login * *": ("door.login", "The proxy doesn't answer the login", "Read kerbside-proxy.log on Kerbside's nodes"),
    "main late *": ("door.main", "The hypervisor drops Kerbside's packets", "Let Kerbside reach kerbside_console_ports; for an external one, set kerbside_external_addresses"),
    "main * *": (
        "door.main",
        "The hypervisor refuses Kerbside",
        "Check server_proxyclient_address, the firewall (kerbside_external_addresses for an external Kerbside) and, with nova_spice_require_secure, the libvirt CA",
    ),
}  # fmt: skip


def check(report: Report, steps: list[Step], host: str = "", hypervisor: str = "") -> None:
    """``host`` is where the walk started, and ``hypervisor`` where it should have ended."""
    by_name = {step["step"]: step for step in steps}
    blamed, verdict = _fault(steps[-1]) if steps and steps[-1]["fault"] else ("", None)
    for id, (name, _) in CHECKS.items():
        step = by_name.get(name)
        if steps and name in ("name", "port", "tls") and not step and "vv" in by_name:
            continue  # The URL is http, or the walk began with a file.
        judged = verdict if id == blamed and verdict else _judge(id, step, by_name)
        where = hypervisor if id == "door.main" else host
        report.run(
            id,
            lambda judged=judged: judged,
            where,
            about=hypervisor,
            seconds=step["seconds"] if step else 0,
        )  # type: ignore[misc]


def _fault(step: Step) -> tuple[str, Verdict]:
    seen = f"{step['step']} {step['fault']} {step['detail']}"
    id, meaning, fix = next(answer for pattern, answer in FAULTS.items() if fnmatch(seen, pattern))
    return id, failed(f"{meaning} ({step['fault']}: {step['detail']})", fix)


def _judge(id: str, step: Step | None, by_name: Mapping[str, Step]) -> Verdict:
    if not step:
        return skipped("The walk ended before this step")
    facts = step["facts"]
    if id.startswith("certificate.") and not facts:
        return skipped("The certificate couldn't be read")
    if id == "certificate.days":
        days = (facts["not_after"] - time.time()) / 86400
        what = f"The certificate has {days:.0f} days left"
        return (
            passed(what)
            if days >= WARN_DAYS
            else warned(what, "Deploy again to renew an issued one, or replace the site's own")
        )
    if id == "certificate.names":
        host = by_name["vv"]["facts"]["host"]
        if not any(
            name.lower() in (host.lower(), "*." + host.lower().partition(".")[2])
            for name in facts["names"]
        ):
            return failed(f"The certificate doesn't cover {host}", _REISSUE)
        return passed(f"The certificate covers {host}")
    return passed(CHECKS[id][1])
