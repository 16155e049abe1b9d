"""What the certificate tests share: the mixin's defaults, and a TLS client to judge by."""

import ssl
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

import yaml

from kayobe_kerbside.certificates import parse_spec

HOST = "cloud.example.com"
NOW = datetime.now(timezone.utc).replace(microsecond=0)
_CONFIG = Path(__file__).parents[2] / "environments/kerbside/kolla/config/kerbside"
DEFAULTS = yaml.safe_load((_CONFIG / "certificates.yml").read_text())


def spec(public_host=HOST, vips=("192.0.2.1", "2001:db8::1"), **settings):
    merged = DEFAULTS | settings
    return parse_spec(merged, public_host=public_host, vips=vips, where="certificates.yml")


def handshake(identity, folder, host=HOST, ca=None):
    """Verifies strictly, in memory. Returns the names in the certificate that the client saw."""
    path = folder / "served.pem"
    path.write_text(identity.chain + identity.key)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(path)
    trusting = ssl.create_default_context(cadata=ca or identity.ca)
    trusting.verify_flags = ssl.VERIFY_X509_STRICT
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trusting.wrap_bio(down, up, server_hostname=host)
    server = serving.wrap_bio(up, down, server_side=True)
    for side in client, server, client, server, client:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return [name for _, name in client.getpeercert()["subjectAltName"]]
