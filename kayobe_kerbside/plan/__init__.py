"""From a site's settings to one validated plan.

It is a pure function of Kayobe's variables and the site's source files: no facts, no network, no
secrets, and nothing from ``$KOLLA_CONFIG_PATH``, which is stale when the plan is needed.
"""
