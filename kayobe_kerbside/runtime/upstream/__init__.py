"""All that the runtime takes from inside Kerbside, or replaces there.

Nothing else imports Kerbside. ``fit`` lists every name that the other modules here rely on.
"""
