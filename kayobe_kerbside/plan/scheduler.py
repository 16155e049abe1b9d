"""What pools need of nova-scheduler, added to the config that the site really has."""

from collections import defaultdict
from collections.abc import Iterator

from kayobe_kerbside.problems import Problem
from kayobe_kerbside.site.config import Site
from kayobe_kerbside.site.kolla.model import Kolla
from kayobe_kerbside.site.overrides import Override, in_sections
from kayobe_kerbside.site.values import is_on

CONFINE = "scheduler.limit_tenants_to_placement_aggregate"
ISOLATE = "scheduler.enable_isolated_aggregate_filtering"
FILTERS = "filter_scheduler.enabled_filters"
OPTIONS = (CONFINE, ISOLATE, FILTERS)
# A trait alone keeps no one out, since any project can upload an image that requires it.
FILTER = "AggregateMultiTenancyIsolation"

AVAILABLE = "filter_scheduler.available_filters"
ALL_FILTERS = "nova.scheduler.filters.all_filters"
CONFINE_EVERYONE = "scheduler.placement_aggregate_required_for_tenants"

BASIC_FILTERS = "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter"
NOVAS_FILTERS = f"{BASIC_FILTERS},ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter"


def serves(option: str, value: str) -> bool:
    """Whether this value of one of ``OPTIONS`` does what pools need."""
    return FILTER in _listed(value) if option == FILTERS else is_on(value)


def plan(
    site: Site, kolla: Kolla, overrides: list[Override], problems: list[Problem]
) -> dict[str, dict[str, str]]:
    theirs = _in_force(overrides)
    ours = {CONFINE: "true", ISOLATE: "true", FILTERS: f"{_kollas_filters(kolla)},{FILTER}"}
    for option in (CONFINE, ISOLATE):
        for override in theirs[option]:
            if "{" not in override.value and not is_on(override.value):
                problems.append(_against(override, "but pools need it", "remove it"))
            elif override.certain and not override.host:
                del ours[option]

    for override in theirs[FILTERS]:
        if serves(FILTERS, override.value):
            if override.certain and not override.host:
                del ours[FILTERS]
        elif why := _cannot_add_to(site, override):
            fix = f"add {FILTER} to that list"
            problems.append(_against(override, f"which lacks a filter for pools, and {why}", fix))
        else:
            ours[FILTERS] = ",".join([*_listed(override.value), FILTER])
    # Ours would hide a list that holds only on some condition.
    if any(not (override.certain or override.host) for override in theirs[FILTERS]):
        ours.pop(FILTERS, None)

    problems += _side_effects(ours, theirs[CONFINE_EVERYONE], overrides)
    return in_sections(ours)


def _listed(value: str) -> list[str]:
    return list(filter(None, map(str.strip, value.split(","))))


def _is_read(override: Override) -> bool:
    """Whether a scheduler gets that line. Kolla has no file for one host's scheduler alone."""
    return not override.service or (override.service == "nova-scheduler" and not override.host)


def _in_force(overrides: list[Override]) -> dict[str, list[Override]]:
    """Gives, for each option, the site's lines that no later one is sure to replace."""
    lines: dict[str, list[Override]] = defaultdict(list)
    for new in filter(_is_read, overrides):
        kept = [old for old in lines[new.option] if not new.certain or old.host != new.host]
        lines[new.option] = [*kept, new]
    return lines


def _kollas_filters(kolla: Kolla) -> str:
    if kolla.flag("enable_nova_fake"):
        return BASIC_FILTERS
    return f"{NOVAS_FILTERS},BlazarFilter" if kolla.flag("enable_blazar") else NOVAS_FILTERS


def _cannot_add_to(site: Site, override: Override) -> str:
    if override.host or (override.service and site.beats_ours(site.base / override.where)):
        return "this file beats the mixin's"
    if not override.certain:
        return "only Kolla can work it out"
    return ""


def _side_effects(
    ours: dict[str, str], confine_everyone: list[Override], overrides: list[Override]
) -> Iterator[Problem]:
    for override in confine_everyone:
        if CONFINE in ours and is_on(override.value):
            why = "which pools would wake: no project outside an aggregate could start an instance"
            yield _against(override, why, "remove it")
    available = [line for line in overrides if line.option == AVAILABLE and _is_read(line)]
    if available and not any(ALL_FILTERS in o.value or FILTER in o.value for o in available):
        fix = f"add the line available_filters = {ALL_FILTERS}"
        yield _against(available[-1], f"so the scheduler could not load {FILTER}", fix)


def _against(override: Override, why: str, fix: str) -> Problem:
    section, name = override.option.split(".", 1)
    return Problem(f"it sets [{section}] {name} to '{override.value}', {why}", override.where, fix)
