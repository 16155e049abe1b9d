"""Runs jobs of ``kayobe_kerbside.agent`` on a host, for the mixin's action plugin."""

from __future__ import annotations

import json

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.agent.jobs import JobError, run

DOCUMENTATION = """
module: jobs
short_description: Run the kerbside mixin's jobs on a host
description: Private to the mixin. Several jobs share one round trip.
options:
  calls:
    description: JSON, a list of each job's module, name and arguments. It may hold secrets.
    type: str
    required: true
"""


def main() -> None:
    spec = {"calls": {"type": "str", "required": True, "no_log": True}}
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    try:
        answers = [run(*call) for call in json.loads(module.params["calls"])]
    except (JobError, OSError) as failure:
        module.fail_json(msg=str(failure))
    module.exit_json(answers=json.dumps(answers))


if __name__ == "__main__":
    main()
