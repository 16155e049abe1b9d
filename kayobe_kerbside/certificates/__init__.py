"""The certificate that Kerbside shows to SPICE clients: text in, text out, and no I/O."""

from kayobe_kerbside.certificates.files import CA, CA_KEY, CERT, KEY
from kayobe_kerbside.certificates.identity import Identity, load
from kayobe_kerbside.certificates.renewal import reconcile
from kayobe_kerbside.certificates.spec import Spec, parse_spec

__all__ = ["CA", "CA_KEY", "CERT", "KEY", "Identity", "Spec", "load", "parse_spec", "reconcile"]
