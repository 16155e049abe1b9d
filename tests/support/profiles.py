"""Gives the staff's project a profile, as an operator does."""

from harness import staff

from tests.support.sessions import listed, shown


def deploy(lab, projects=(staff.PROJECT,), **rules):
    if "kerbside_profiles" not in lab._variables:
        lab.callback(lab.playbook, "deploy")
    named = {"projects": list(projects)} if projects else {}
    lab.set(kerbside_profiles=[{"name": "sensitive", **named, **rules}])
    return lab.playbook("deploy").output


def open_session(lab, server):
    [row] = listed(lab, server)
    return shown(lab, row["id"])


def counts(lab, id, outcome):
    return {what for what, count in shown(lab, id)["transfers"].items() if count[outcome]}
