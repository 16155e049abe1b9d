from kayobe_kerbside.ansible.lookup import LookupModule

DOCUMENTATION = """
name: plan
short_description: Everything that the kerbside mixin has worked out about the site
description:
  - A pure function of Kayobe's variables and the site's source files. It holds no secret.
  - With the term C(button), only what Horizon needs, with the code that it is to run.
  - Invalid settings raise an error that lists them all.
"""

__all__ = ["LookupModule"]
