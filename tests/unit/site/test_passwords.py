import re

import pytest

from kayobe_kerbside.problems import Refused
from kayobe_kerbside.site import passwords
from kayobe_kerbside.site.store import KEYSTONE_PASSWORD, Store
from tests.support.site import ENVIRONMENT, PlainSite

CONF = "kolla/config/keystone.conf"


def rule(pattern):
    return f"[security_compliance]\npassword_regex = {pattern}\n"


@pytest.mark.parametrize(
    "pattern",
    [
        r"^(?=.*\d)(?=.*[a-zA-Z]).{7,}$",
        r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[@!%*?&])[A-Za-z\d@!%*?&]{12,}$",
        r"^[A-Za-z0-9]{8,20}$",
        r"^(?!.*(.)\1)(?=(.*[_-]){2}).{8,32}$",
    ],
)
def test_a_new_password_fits_the_sites_rule(tmp_path, pattern):
    store = Store(PlainSite(tmp_path, files={CONF: rule(pattern)}))
    made = {store.invent(KEYSTONE_PASSWORD) for _ in range(5)}
    assert len(made) == 5
    assert all(re.match(pattern, password) for password in made)


@pytest.mark.parametrize("pattern", ["^[0-9]+$", "("])
def test_a_rule_that_nothing_of_ours_fits_is_named(tmp_path, pattern):
    with pytest.raises(Refused, match=f"^{CONF}: no password that the mixin can make"):
        Store(PlainSite(tmp_path, files={CONF: rule(pattern)})).invent(KEYSTONE_PASSWORD)


@pytest.mark.parametrize(
    ("files", "patterns"),
    [
        ({CONF: rule("a"), f"{ENVIRONMENT}/{CONF}": rule("'b{2}'")}, ["b{2}"]),
        ({"kolla/config/global.conf": rule("a"), CONF: rule("")}, []),
        ({CONF: rule("a"), "kolla/config/keystone/c0/keystone.conf": rule("b")}, ["a", "b"]),
        ({CONF: rule(r"[\$]a$$")}, ["[$]a$"]),
        ({CONF: rule("{% raw %}{{ theirs }}{% endraw %} ")}, []),
        ({"kolla/config/nova.conf": rule("a")}, []),
    ],
)
def test_the_rule_is_read_as_kolla_and_keystone_read_it(tmp_path, files, patterns):
    assert [each.pattern for each in passwords.rules(PlainSite(tmp_path, files=files))] == patterns
