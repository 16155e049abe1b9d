"""A small cloud as plain data, and an API on loopback that answers from a table."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from kayobe_kerbside.plan import pools as declared
from kayobe_kerbside.pools import model

TRAIT = "CUSTOM_KERBSIDE_POOL_STUDIO"
NEEDS = {f"trait:{TRAIT}": "required"}
HOSTS = ("compute0", "compute1", "compute2")
HYPERVISORS = {host: model.Hypervisor(f"rp-{host}", False) for host in HOSTS}
SMALL = model.Shape("m1.small", 1, 512, 1, {})
BIG = model.Shape("m1.big", 8, 16384, 80, {})
LARGE = model.Shape("studio.large", 4, 8192, 40, NEEDS)
PUBLIC = [model.Flavor(shape.name, shape, True, "", set()) for shape in (SMALL, BIG)]


def pool(name="studio", hosts=("compute1",), projects=("design",), flavor="studio.large", ram=8192):
    flavors = [declared.DeclaredFlavor(flavor, 4, ram, 40, {})]
    return declared.Pool(name, list(hosts), list(projects), flavors)


def aggregate(name="theirs", hosts=(), metadata=None):
    return model.Aggregate(1, f"uuid-{name}", name, set(hosts), metadata or {})


def empty(*aggregates):
    return model.State(list(aggregates), list(PUBLIC), HYPERVISORS, {}, {})


def made(*aggregates, hosts=("compute1",), projects=("id-design",)):
    """The cloud once the pool studio is in it."""
    keys = {f"filter_tenant_id_{project}": project for project in projects}
    metadata = {model.MARK: "studio"} | NEEDS | (keys or {"filter_tenant_id": "nobody"})
    ours = aggregate("kerbside-pool-studio", hosts, metadata)
    flavor = model.Flavor("f", LARGE, False, "studio", set(projects))
    providers = {f"rp-{host}" for host in hosts}
    placement = {TRAIT: set(providers)}, {ours.uuid: set(providers)}
    return model.State([ours, *aggregates], [*PUBLIC, flavor], HYPERVISORS, *placement)


def instance(project="id-design", host="compute1", flavor=LARGE, status="ACTIVE", **more):
    fields = {"id": "vm-1", "name": "desk", "created": 10.0, "updated": 10.0} | more
    return model.Instance(project=project, host=host, flavor=flavor, status=status, **fields)


@contextmanager
def serving(routes):
    """Yields the URL and the calls. A route is a body, or takes the query and the request's body.

    It may answer with ``(status, body)``.
    """
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            url = urlsplit(self.path)
            call = f"{self.command} {url.path.rstrip('/')}"
            calls.append(call)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = table.get(call, (404, {}))
            if callable(reply):
                reply = reply(dict(parse_qsl(url.query)), json.loads(sent or "null"))
            status, body = reply if isinstance(reply, tuple) else (200, reply)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_PUT = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        table = _versions(url) | routes
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield url, calls
        server.shutdown()


def settings(url):
    """For clouds.yaml, or for ``Connection``."""
    paths = {"compute": "nova/v2.1", "placement": "placement", "identity": "keystone/v3"}
    overrides = {f"{kind}_endpoint_override": f"{url}/{path}" for kind, path in paths.items()}
    return {"auth_type": "none", **overrides}


def _versions(url):
    def version(path, id, **more):
        links = [{"rel": "self", "href": f"{url}/{path}"}]
        return {"id": id, "status": "CURRENT", "links": links, **more}

    nova = version("nova/v2.1", "v2.1", min_version="2.1", version="2.100")
    placement = version("placement", "v1.0", min_version="1.0", max_version="1.39")
    return {
        "GET /nova/v2.1": {"version": nova},
        "GET /placement": {"versions": [placement]},
        "GET /keystone/v3": {"version": version("keystone/v3", "v3.14")},
    }
