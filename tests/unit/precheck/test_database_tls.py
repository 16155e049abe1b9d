"""A database's certificate that Kerbside would refuse is found before Kolla runs."""

import ssl

import pytest

from kayobe_kerbside.agent.database_tls import distrust
from kayobe_kerbside.plan.make import make
from kayobe_kerbside.precheck import database_tls
from kayobe_kerbside.site.store import Store
from tests.support import pki
from tests.support.site import ENVIRONMENT, PlainSite
from tests.unit import loopback

VIP = "10.0.0.2"


@pytest.mark.parametrize(
    ("name", "is_trusted", "cause"),
    [(VIP, True, None), ("other.test", True, "doesn't cover"), (VIP, False, "no CA in")],
)
def test_proxysqls_certificate_is_judged_by_the_sites_files(tmp_path, name, is_trusted, cause):
    root, folder = pki.root(), f"{ENVIRONMENT}/kolla/certificates"
    files = {
        f"{folder}/proxysql-cert.pem": root.leaf(name).pem,
        f"{folder}/proxysql-ca.pem": root.pem,
    }
    files |= {f"{folder}/ca/root.crt": root.pem} if is_trusted else {}
    site = PlainSite(tmp_path, files=files, kolla_enable_tls_internal=True)
    found = list(database_tls.problems(make(site), {}, Store(site)))
    assert [cause in each.what and "sql_url" in each.fix for each in found] == [True] * bool(cause)


def mariadb(context):
    """As far as its greeting and its handshake."""

    def serve(sock):
        flags = 0x0A00 if context else 0x0200
        greeting = b"\x0a11.8-MariaDB\0" + bytes(13) + flags.to_bytes(2, "little") + bytes(20)
        sock.sendall(len(greeting).to_bytes(3, "little") + b"\0" + greeting)
        if len(sock.recv(36)) == 36:
            try:
                context.wrap_socket(sock, server_side=True).close()
            except ssl.SSLError:
                return

    return serve


def test_an_external_databases_certificate_is_judged_by_a_handshake(servers, tmp_path):
    authority = loopback.Authority("ours")
    port = servers.serve(mariadb(authority.server(tmp_path)))
    assert distrust("localhost", port, authority.pem) == ""
    assert distrust("localhost", port, loopback.Authority("theirs").pem)
    assert distrust("127.0.0.1", port, authority.pem)
    assert distrust("localhost", servers.serve(mariadb(None)), "") == "it offers no TLS"
    assert distrust("127.0.0.1", servers.refusing(), "") == ""
