"""Tells a site that still has the mixin of 1.0.0, whose plugins import this, what to do."""

raise ImportError("the site's copy of the mixin is older: run kayobe-kerbside attach, and commit")
