"""What went wrong, for someone who can't mend the cloud but can tell its operator."""

from kayobe_kerbside.common.handout import Denied, NoConsole, TryLater, title
from kayobe_kerbside.report import faults

_NETWORK = (
    "This computer can't reach the cloud's desktop service. Check that you are on a network or VPN"
    " that may."
)
_DOWN = "The cloud's desktop service is not working. Try again in a minute."
# For the checks whose cause may be on the user's side.
_ADVICE = {
    "door.name": _NETWORK,
    "door.port": _NETWORK,
    "door.plaintext": _NETWORK,
    "door.secure": _NETWORK,
    "door.tls": (
        "This computer doesn't trust the cloud's desktop service. Name the cloud's CA as cacert in"
        " clouds.yaml, or in OS_CACERT."
    ),
}


CUT_OFF = "The connection to the console has ended. Asking the cloud why."
STOPPED = "The instance has stopped, which ended its console."
DELETED = "The instance has been deleted, which ended its console."
RESTARTING = "The instance is restarting. Its desktop opens again when it is back."


def in_use(who: str) -> Denied:
    return Denied(f"{who} To open it all the same, which closes their window, add --take-over.")


def gave_up(why: str) -> NoConsole:
    return NoConsole(f"The console was lost, and couldn't be opened again. {why}")


def refused() -> NoConsole:
    return NoConsole(
        "The cloud's desktop service didn't admit the viewer. It may be full. Try again, or tell"
        " your operator."
    )


def diagnosis(step: str, fault: str, detail: str) -> NoConsole:
    """The second line is what ``kayobe-kerbside check`` says."""
    id, summary, _ = faults.judge(step, fault, detail)
    advice = _DOWN if fault == "closed" else _ADVICE.get(id, _DOWN)
    kind = TryLater if fault in ("http-429", "http-503") else NoConsole
    return kind(f"{advice}\nIf that doesn't help, tell your operator this. {id}: {summary}")


def passing(detail: str) -> NoConsole:
    return NoConsole(f"{_DOWN} It failed once ({detail}).")


def through_proxy(what: str, detail: str) -> NoConsole:
    return NoConsole(
        f"{what} through your web proxy ({detail}). If the cloud is on your own network, add its"
        " name to no_proxy. Otherwise tell your operator."
    )


def not_one(wanted: str, ids: list[str]) -> NoConsole:
    if ids:
        return NoConsole(
            f"Several instances are named {title(wanted)}. Give one of these IDs: {', '.join(ids)}."
        )
    return NoConsole(
        f"No instance in this project and region has the name or ID '{title(wanted)}'. See"
        " openstack server list."
    )
