from kayobe_kerbside.plugins.lookup import LookupModule

DOCUMENTATION = """
name: plan
short_description: Everything that the kerbside mixin has worked out about the site
description:
  - A pure function of Kayobe's variables and the site's source files. It holds no secret.
  - Invalid settings raise an error that lists them all.
"""

__all__ = ["LookupModule"]
