import pytest

from kayobe_kerbside.plan import sessions
from kayobe_kerbside.problems import Refused
from tests.support.site import PlainSite


def policy(tmp_path, text):
    return sessions.policy(PlainSite(tmp_path, files={sessions.POLICY: text}))


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_sites_rule_replaces_ours_and_may_use_one_of_its_own(tmp_path, start):
    rules = policy(tmp_path, f"{start}boss: role:boss\r\nconsole_session:close: rule:boss\r\n")
    assert rules["console_session:close"] == "rule:boss"
    assert sessions.HELP_DESK in rules["looks_after_all"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("console_session:clsoe: '!'", "did you mean console_session:close"),
        ("console_session:close:", "is not a rule"),
        ("console_session:close: ''", "is not a rule"),
        ("console_session:close: [role:a]", "is not a rule"),
        ("console_session:close: (rule:absent)", "needs a rule absent"),
    ],
)
def test_a_rule_that_would_silently_do_something_else_is_refused(tmp_path, text, said):
    with pytest.raises(Refused, match=said):
        policy(tmp_path, text)
