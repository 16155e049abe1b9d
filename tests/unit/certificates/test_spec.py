import json
from dataclasses import asdict

import pytest

from kayobe_kerbside.certificates import Spec, reconcile
from kayobe_kerbside.problems import Refused
from tests.support.certificates import HOST, NOW, spec


def test_names_are_spelt_as_certificates_spell_them_and_listed_once():
    parsed = spec(
        "Cloud.Example.COM.",
        ["[2001:DB8:0::1]", "", "192.0.2.1"],
        extra_names=[" bücher.example ", HOST, "*.vdi.example", "192.0.2.1"],
    )
    assert parsed.public_host == HOST
    assert parsed.names == (
        HOST,
        "2001:db8::1",
        "192.0.2.1",
        "xn--bcher-kva.example",
        "*.vdi.example",
    )


def test_loosely_written_settings_mean_the_same():
    assert spec(extra_names="a.example", renew_days="20", key_type="RSA") == spec(
        extra_names=["a.example"], renew_days=20, key_type="rsa"
    )
    assert spec(extra_names=None) == spec()


def test_null_leaves_a_default_attribute_out():
    assert spec(subject={"O": None, "CN": "Consoles"}).subject == {"CN": "Consoles"}


def test_a_trip_through_json_renews_nothing():
    travelled = Spec(**json.loads(json.dumps(asdict(spec()), sort_keys=True)))
    assert reconcile(reconcile({}, spec(), NOW), travelled, NOW) == {}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            {"lifetime": 9},
            "lifetime is not a known setting. Fix: remove it, or write lifetime_days",
        ),
        ({"subject": {"CN": "a", "ou": "b"}}, "Fix: remove it, or write OU"),
        ({"subject": "CN=a"}, "subject has no attributes"),
        ({"subject": {"C": False}}, "C was read as False. Fix: put it in quotes"),
        ({"subject": {"C": "GBR"}}, "two-letter"),
        ({"subject": {"CN": "a" * 65}}, "at most 64 bytes"),
        ({"subject": {"O": "a\nb"}}, "one line"),
        ({"extra_names": ["https://a.example"]}, "extra_names entry 'https://a.example'"),
        ({"extra_names": ["192.0.2.256"]}, "extra_names entry '192.0.2.256'"),
        ({"extra_names": [None]}, "extra_names entry None"),
        ({"vips": ["192.0.2.1/24"]}, "the VIP '192.0.2.1/24'"),
        ({"public_host": ""}, "the public name ''"),
        ({"key_type": "dsa"}, "use ec or rsa"),
        ({"warn_days": 0}, "warn_days is 0"),
        ({"warn_days": True}, "warn_days is True"),
        ({"ca_lifetime_days": 10**7}, "from 1 to 36500"),
        ({"lifetime_days": 90}, "renew_days (90) is not less than lifetime_days (90)"),
        ({"ca_lifetime_days": 365}, "is not less than ca_lifetime_days (365)"),
    ],
)
def test_a_bad_setting_is_refused(settings, said):
    with pytest.raises(Refused) as refused:
        spec(**settings)
    [problem] = refused.value.problems
    assert problem.where == "certificates.yml"
    assert said in str(problem)


def test_every_bad_setting_is_reported_at_once():
    with pytest.raises(Refused) as refused:
        spec(colour="red", key_type=None, renew_days="soon", extra_names="a b")
    assert len(refused.value.problems) == 4
