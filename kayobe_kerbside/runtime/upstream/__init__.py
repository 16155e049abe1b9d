"""All that the runtime takes from inside Kerbside, or replaces there.

Nothing else imports Kerbside. ``compatibility`` lists every name that the modules here rely on.
"""
