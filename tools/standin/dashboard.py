"""Horizon's application, and its static files."""

from django.conf import settings
from openstack_dashboard import wsgi
from whitenoise import WhiteNoise

application = WhiteNoise(wsgi.application, root=settings.STATIC_ROOT, prefix="static/")
