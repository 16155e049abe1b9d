"""certificates.yml, checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kayobe_kerbside.certificates.names import normalise
from kayobe_kerbside.certificates.subject import ATTRIBUTES, is_expressible
from kayobe_kerbside.problems import Problem, Refused, nearest

_PERIODS = ("lifetime_days", "renew_days", "warn_days", "ca_lifetime_days")
_SETTINGS = ("subject", "extra_names", "key_type", *_PERIODS)
_MOST_DAYS = 36500


@dataclass(frozen=True)
class Spec:
    public_host: str
    names: tuple[str, ...]
    subject: dict[str, str]
    key_type: str
    lifetime_days: int
    renew_days: int
    warn_days: int
    ca_lifetime_days: int


def parse_spec(
    merged: Mapping[str, object], *, public_host: str, vips: Sequence[str], where: str
) -> Spec:
    reader = _SpecReader(where)
    reader.refuse_unknown(merged, _SETTINGS, "setting")
    extra = merged.get("extra_names") or []
    extra = extra if isinstance(extra, list) else [extra]
    names = [
        reader.name(public_host, "the public name"),
        *(reader.name(vip, "the VIP") for vip in vips if vip),
        *(reader.name(name, "the extra_names entry") for name in extra),
    ]
    subject = reader.subject(merged.get("subject"))
    key_type = reader.key_type(merged.get("key_type"))
    periods = reader.periods(merged)
    if reader.problems:
        raise Refused(*reader.problems)
    return Spec(names[0], tuple(dict.fromkeys(names)), subject, key_type, **periods)


class _SpecReader:
    """Reads on past a bad value, so that every problem is reported at once."""

    def __init__(self, where: str) -> None:
        self.where = where
        self.problems: list[Problem] = []

    def refuse(self, what: str, fix: str) -> None:
        self.problems.append(Problem(what, self.where, fix))

    def refuse_unknown(self, given: Iterable[object], known: Iterable[str], kind: str) -> None:
        spellings = {name.lower(): name for name in known}
        for name in given:
            if name not in spellings.values():
                meant = spellings[str(nearest(str(name).lower(), spellings))]
                self.refuse(f"{name} is not a known {kind}", f"remove it, or write {meant}")

    def name(self, value: object, role: str) -> str:
        try:
            return normalise(value if isinstance(value, str) else "")
        except ValueError:
            self.refuse(
                f"{role} {value!r} is neither a DNS name nor an IP address",
                "give one name or address, with no scheme, port or prefix length",
            )
            return ""

    def subject(self, value: object) -> dict[str, str]:
        given = value if isinstance(value, Mapping) else {}
        self.refuse_unknown(given, ATTRIBUTES, "subject attribute")
        labels = [label for label in ATTRIBUTES if given.get(label) not in (None, "")]
        if not labels:
            self.refuse("subject has no attributes", "write a mapping, such as {CN: Kerbside}")
        return {label: self.attribute(label, given[label]) for label in labels}

    def attribute(self, label: str, value: object) -> str:
        text = str(value).strip()
        if not isinstance(value, str):
            # Norway's code is false to YAML, and 010 is 8: what was written is lost by now.
            self.refuse(f"the subject's {label} was read as {value!r}", "put it in quotes")
        elif not is_expressible(label, text):
            attribute = ATTRIBUTES[label]
            kind = "ASCII characters" if attribute.ascii_only else "bytes"
            limit = f"one line of at most {attribute.longest} {kind}, with no backslash"
            self.refuse(
                f"SPICE clients can't compare the subject's {label} {value!r}",
                "use a two-letter country code" if label == "C" else f"use {limit}",
            )
        return text

    def key_type(self, value: object) -> str:
        key_type = str(value).strip().lower()
        if key_type not in ("ec", "rsa"):
            self.refuse(f"key_type is {value!r}", "use ec or rsa")
        return key_type

    def periods(self, merged: Mapping[str, object]) -> dict[str, int]:
        days = {}
        for setting in _PERIODS:
            text = str(merged.get(setting)).strip()
            if text.isdecimal() and 1 <= int(text) <= _MOST_DAYS:
                days[setting] = int(text)
            else:
                self.refuse(
                    f"{setting} is {merged.get(setting)!r}",
                    f"use a whole number from 1 to {_MOST_DAYS}",
                )
        # Otherwise every run would renew, and restart Kerbside.
        for short, long in ("renew_days", "lifetime_days"), ("lifetime_days", "ca_lifetime_days"):
            if short in days and long in days and days[short] >= days[long]:
                self.refuse(
                    f"{short} ({days[short]}) is not less than {long} ({days[long]})",
                    f"lower {short} or raise {long}",
                )
        return days
