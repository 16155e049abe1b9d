"""The lab's stand-ins for Kolla's containers: Kolla's names and paths, the real programs."""

from dataclasses import dataclass, field

CONTROLLER = "198.51.100.10"
PYTHON = "/opt/openstack/bin/python"


@dataclass(frozen=True)
class Service:
    command: str
    # A shell command, run on the host, that succeeds once the service answers.
    ready: str
    # Where Kolla writes its config, by release, and where a container copies each file at start.
    folders: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)
    # The lab's config, and the sections of Kolla's generated file that are added to it.
    project: str = ""
    sections: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


def api(project: str, module: str, port: int, *folders: str) -> Service:
    return Service(
        command=f"{PYTHON} /opt/standin/serve.py {module} {CONTROLLER}:{port}",
        ready=f"curl -s -o /dev/null --max-time 60 http://{CONTROLLER}:{port}/",
        folders=folders,
        files={
            f"{project}.conf": f"/etc/{project}/{project}.conf",
            "policy.yaml": "/etc/lab/policy.yaml",
        },
        project=project,
        sections=("oslo_policy", "identity"),
    )


def nova(name: str, ready: str, sections: tuple[str, ...], *options: str) -> Service:
    return Service(
        command=f"/opt/openstack/bin/nova-{name} --config-file /etc/lab/nova.conf",
        ready=f"docker logs --since $(docker inspect -f '{{{{.State.StartedAt}}}}' nova_{name})"
        f" nova_{name} 2>&1 | grep -q '{ready}'",
        folders=(f"nova-{name}",),
        files={"nova.conf": "/etc/nova/nova.conf"},
        project="nova",
        sections=sections,
        options=options,
    )


HYPERVISOR = (
    "--cap-add=SYS_ADMIN",
    "--cap-add=NET_ADMIN",
    "--cap-add=DAC_READ_SEARCH",
    "--cap-add=SYS_PTRACE",
    "-v=/run/libvirt:/run/libvirt",
    "-v=/var/lib/nova:/var/lib/nova",
)

SERVICES = {
    "mariadb": Service(
        command="mariadbd --user=mysql --bind-address=198.51.100.10 --skip-name-resolve"
        " --innodb-flush-log-at-trx-commit=0 --max-connections=500",
        ready="mariadb -e 'SELECT 1'",
        options=("-v=/var/lib/mysql:/var/lib/mysql", "-v=/run/mysqld:/run/mysqld"),
    ),
    "proxysql": Service(
        command=f"{PYTHON} /opt/standin/proxysql.py",
        ready="ss -Hltn src 198.51.100.2:3306 | grep -q .",
        folders=("proxysql",),
        files={name: f"/etc/proxysql/{name}" for name in ("proxysql.yaml", "users", "rules")},
        options=("-v=proxysql_socket:/var/lib/kolla/proxysql",),
    ),
    "rabbitmq": Service(
        command="sh /opt/standin/rabbitmq.sh",
        ready="ss -Hltn sport = 5672 | grep -q .",
    ),
    "haproxy": Service(
        command="haproxy -W -db -f /etc/haproxy/haproxy.cfg -f /etc/haproxy/services.d/",
        ready="ss -Hltn src 198.51.100.2:5000 | grep -q .",
        folders=("haproxy",),
        files={
            "haproxy.cfg": "/etc/haproxy/haproxy.cfg",
            "services.d": "/etc/haproxy/services.d",
            "external-frontend-map": "/etc/haproxy/external-frontend-map",
            "haproxy.pem": "/etc/haproxy/certificates/haproxy.pem",
            "haproxy-internal.pem": "/etc/haproxy/certificates/haproxy-internal.pem",
            "ca-certificates/root.crt": "/etc/ssl/certs/ca-certificates.crt",
        },
        options=("-v=haproxy_socket:/var/lib/kolla/haproxy",),
    ),
    "keystone": api("keystone", "keystone.wsgi.api", 5000, "keystone-api", "keystone"),
    "placement_api": api("placement", "placement.wsgi.api", 8780),
    "glance_api": api("glance", "glance.wsgi.api", 9292),
    "neutron_server": api("neutron", "neutron.wsgi.api", 9696),
    "nova_api": api("nova", "nova.wsgi.osapi_compute", 8774, "nova-api"),
    "nova_conductor": nova("conductor", "Starting conductor node", ()),
    "nova_scheduler": nova(
        "scheduler", "Starting scheduler node", ("scheduler", "filter_scheduler")
    ),
    "horizon": Service(
        command="sh /opt/standin/horizon.sh",
        ready="curl -s -o /dev/null --max-time 60 http://$(hostname -i):8080/",
        folders=("horizon",),
        files={
            **{
                name: f"/etc/openstack-dashboard/local_settings.d/{name}"
                for name in ("_9998-kolla-settings.py", "_9999-custom-settings.py")
            },
            "ca-certificates/root.crt": "/etc/ssl/certs/ca-certificates.crt",
        },
    ),
    "nova_libvirt": Service(
        command="sh /opt/standin/libvirt.sh",
        ready="virsh version",
        folders=("nova-libvirt",),
        files={
            "qemu.conf": "/etc/libvirt/kolla-qemu.conf",
            "cacert.pem": "/etc/pki/libvirt-spice/ca-cert.pem",
            "servercert.pem": "/etc/pki/libvirt-spice/server-cert.pem",
            "serverkey.pem": "/etc/pki/libvirt-spice/server-key.pem",
        },
        options=HYPERVISOR,
    ),
    "nova_compute": nova(
        "compute", "Creating RPC server", ("spice", "vnc", "consoleauth"), *HYPERVISOR
    ),
}
CONTROL_PLANE = (
    "keystone", "placement_api", "glance_api", "neutron_server", "nova_api",
    "nova_conductor", "nova_scheduler",
)  # fmt: skip
