"""gunicorn's settings. An older gunicorn passes over a name that it doesn't know."""

from ..common.sockets import in_url
from . import settings, supervisor
from .api import middleware
from .browser.routes import most_channels

_options = settings.options()

wsgi_app = f"{__package__}.wsgi:application"
bind = f"{in_url(_options.address)}:{_options.api_port}"
certfile = _options.tls_cert or None
keyfile = _options.tls_key or None

preload_app = True
worker_class = "gthread"
workers = 2
# A thread is started only at need, and each of a browser's channels holds one.
threads = middleware.THREADS + most_channels(_options)
worker_connections = threads + 1000
graceful_timeout = supervisor.STOP_SECONDS - 1
# HAProxy could send a request down an idle connection just as gunicorn closed it.
keepalive = 0
control_socket_disable = True

# Believe X-Forwarded-Proto from any load balancer. That would also let a client's PATH_INFO or
# SCRIPT_NAME header change the path after HAProxy had judged it, so those are turned off.
forwarded_allow_ips = "*"
forwarder_headers = ""
secure_scheme_headers = {"X-FORWARDED-PROTO": "https"}


def post_worker_init(_worker: object) -> None:
    from . import wsgi

    wsgi.follow_keystone()
