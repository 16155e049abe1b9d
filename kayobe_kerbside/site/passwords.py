"""New passwords, and the ``password_regex`` that the site's Keystone holds them to."""

import re
import secrets
import string
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.site import overrides
from kayobe_kerbside.site.config import Site

OPTION = "security_compliance.password_regex"
FILES = overrides.names("keystone", "keystone*", "*", per_host=False)
# The first is for a Keystone whose rule we can't read: nearly all that want a symbol take this one.
SYMBOLS = ("@", "", *"!#%*_-.")
LENGTHS = (48, 32, 24, 20, 16, 64)


@dataclass(frozen=True)
class PasswordRule:
    pattern: str
    where: str

    def accepts(self, password: str) -> bool:
        try:
            return bool(re.match(self.pattern, password))
        except re.error:  # Keystone then refuses every password.
            return False


def rules(site: Site) -> list[PasswordRule]:
    """Those in force on some host. One that Kolla's pass of Jinja still decides is left out."""
    by_host: dict[str, PasswordRule | None] = {}
    for line in overrides.read(site, "keystone", FILES, []):
        if line.option == OPTION:
            rule = PasswordRule(_as_oslo_reads(line.value), line.where)
            by_host[line.host] = rule if line.certain and line.value else None
    return list(dict.fromkeys(filter(None, by_host.values())))


def _as_oslo_reads(value: str) -> str:
    return value.replace("\\$", "$$").replace("$$", "$")


def plain(length: int = 48, symbol: str = "") -> str:
    """Makes one with a letter first, so that no YAML parser takes it for a number."""
    kinds = [string.ascii_lowercase, string.ascii_uppercase, string.digits, *symbol]
    drawn = [secrets.choice(kind) for kind in kinds * 2]
    alphabet = string.ascii_letters + string.digits
    drawn += (secrets.choice(alphabet) for _ in range(length - 1 - len(drawn)))
    secrets.SystemRandom().shuffle(drawn)
    return "k" + "".join(drawn)


def for_keystone(rules: list[PasswordRule]) -> str:
    for length, symbol, _ in product(LENGTHS, SYMBOLS, range(20)):
        password = plain(length, symbol)
        if all(rule.accepts(password) for rule in rules):
            return password
    what = "no password that the mixin can make for Kerbside's account matches its password_regex"
    fix = "put one that does in kolla/passwords.yml, as kerbside_keystone_password"
    raise Refused(Problem(what, ", ".join(rule.where for rule in rules), fix))


def problems(rules: list[PasswordRule], password: str) -> Iterator[Problem]:
    for rule in rules:
        if not rule.accepts(password):
            what = f"Keystone would refuse it, for the password_regex in {rule.where}"
            fix = "put one that matches in kolla/passwords.yml"
            yield Problem(what, "kerbside_keystone_password", fix)
