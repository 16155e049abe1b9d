"""gunicorn's settings. An older gunicorn passes over a name that it doesn't know."""

from ..wire.sockets import in_url
from . import front, settings, supervisor

_address, _port, _certificate, _key = settings.listener()

wsgi_app = f"{__package__}.wsgi:application"
bind = f"{in_url(_address)}:{_port}"
certfile = _certificate or None
keyfile = _key or None

preload_app = True
worker_class = "gthread"
workers = 2
threads = front.THREADS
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
