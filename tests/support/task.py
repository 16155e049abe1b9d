"""A task that needs no Ansible. Its calls run on this machine, unless the test answers them."""

from kayobe_kerbside.plan.make import make
from kayobe_kerbside.run.task import FACTS, SCOPE, Scope, Task
from tests.support.site import healthy_cloud


class LocalTask(Task):
    def __init__(self, site, facts=healthy_cloud, host="controller0", check=False):
        plan = make(site)
        self.site, self.host, self.check = site, host, check
        self.play_hosts = self.chosen_hosts = list(plan.hosts)
        self.limit, self.scratch, self.run_folder = "", site.base, site.base
        self.own_tags, self.tags, self.skip_tags = {"kerbside"}, {"all"}, set()
        self.registered = {SCOPE: {host: Scope(self.play_hosts, plan)}, FACTS: facts(plan)}
        self.answers = {}  # What a function is to return, in place of being called.
        self.calls, self.said, self.verdict = [], [], []

    def on_host_together(self, calls):
        self.calls += (calls := list(calls))
        return [self.answers[c.func] if c.func in self.answers else c() for c in calls]

    def result(self, registered, host=""):
        return self.registered.get(registered, {}).get(host or self.host)

    def within_limit(self, group):
        return self.site.members(group)

    def say(self, text, color=None):
        self.said.append(text)

    def conclude(self, text, color=None):
        self.verdict.append(text)
