"""Where a value stopped on its way, from what was asked for and what the host has."""

from collections.abc import Iterator
from typing import NamedTuple

from kayobe_kerbside.trace.model import GENERATED, RUNNING, Stop

Digests = list[str]  # One for each line that sets the option.


class Evidence(NamedTuple):
    wanted: Digests | None  # None where it can't be worked out.
    earlier: Digests | None  # What the last run was given, where that is known.
    generated: Digests | None  # None where there is no file,
    running: Digests | None  # and where there is no running container.


def stops(seen: Evidence, container: str, command: str) -> Iterator[tuple[str, Stop]]:
    """Each with its layer. ``command`` is the one that delivers the site's config."""
    run = f"Run {command}"
    if seen.generated is None:
        yield GENERATED, Stop("not-deployed", "The host has no config for this service", run)
        return
    if seen.wanted is not None and seen.generated != seen.wanted:
        yield GENERATED, _why_it_differs(seen, command)
    elif seen.running is not None and seen.running != seen.generated:
        what = f"{container} has another value than the generated file: it was not restarted"
        if seen.wanted is None:
            what += ". Whether Kolla or a hand changed that file can't be told"
        yield RUNNING, Stop("not-restarted", what, f"{run}, which restarts it")
    if seen.running is None:
        yield RUNNING, Stop("not-running", f"{container} is not running", run)


def _why_it_differs(seen: Evidence, command: str) -> Stop:
    keep = f"To keep the host's value, put it in an override. Then run {command}"
    if seen.generated == seen.earlier:
        what = "The site's config has changed since the host's file was generated"
        return Stop("reconfigure-not-run", what, f"Run {command}")
    if seen.running == seen.wanted:
        what = "The generated file was edited after the container started. The next run undoes that"
        return Stop("hand-edit", what, keep)
    what = (
        "The generated file is not what the site's config gives. Either a reconfigure has not "
        "reached this host, or the file was edited by hand: nothing here tells which"
    )
    return Stop("differs", what, keep)
