"""A Kerbside started by hand on ``client``, as its own manual says, with none of our runtime."""

import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from harness import hosts, network, site
from harness.hosts import on
from harness.paths import SITE
from harness.shell import run, wait_until

ADDRESS = network.internal("client")
URL = f"http://{ADDRESS}:13002"
FOLDER = "/root/kerbside"
COMMANDS = {
    "bare_api": ["gunicorn", "--bind", f"{ADDRESS}:13002", "kerbside.api:app"],
    "bare_proxy": ["kerbside", "daemon", "run"],
}


def node_files(host: str = "controller0") -> dict[str, str]:
    """A managed node's config, made to suit a Kerbside on ``client`` that shares its database."""
    folder = hosts.disk(host) / "etc/kolla/kerbside"
    files = {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
    for old in (network.internal(host), network.PUBLIC_NAME):
        files["kerbside.ini"] = files["kerbside.ini"].replace(f"= {old}", f"= {ADDRESS}")
    files["kerbside.ini"] = files["kerbside.ini"].replace(f"= {host}", "= bare")
    return files


@contextmanager
def kerbside(files: Mapping[str, str]) -> Iterator[None]:
    image = _copy_image()
    folder = hosts.disk("client") / FOLDER.lstrip("/")
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    try:
        for name, command in COMMANDS.items():
            options = ["--user=0", "--network=host", "--env=PYTHONUNBUFFERED=1"]
            mount = f"--volume={FOLDER}:/etc/kerbside:ro"
            on(
                "client",
                "docker",
                "run",
                "--detach",
                f"--name={name}",
                *options,
                mount,
                image,
                *command,
            )
        wait_until(lambda: hosts.works("client", "curl", "--silent", URL), "the bare API")
        wait_until(lambda: ":5898 " in on("client", "ss", "-ltn"), "the bare proxy")
        yield
    finally:
        on("client", "docker", "rm", "--force", *COMMANDS)


@contextmanager
def beside_ours() -> Iterator[None]:
    """With the managed nodes' config, and let through to the hypervisors."""

    def firewall(*options: str) -> None:
        playbook = SITE / "environments/kerbside/ansible/kerbside-firewall.yml"
        command, env = site.kayobe(["playbook", "run", str(playbook), *options])
        run(*command, env=env)

    with kerbside(node_files()):
        firewall("-e", f"kerbside_external_addresses={ADDRESS}")
        try:
            yield
        finally:
            firewall()


def logs(name: str) -> str:
    return on("client", "sh", "-c", f"docker logs {name} 2>&1")


def _copy_image() -> str:
    listing = ["docker", "images", "--format={{.Repository}}:{{.Tag}}", "localhost/kayobe-kerbside"]
    image = on("controller0", *listing).split()[0]
    if image not in on("client", *listing):
        save = hosts.podman("exec", "controller0", "docker", "save", image)
        with subprocess.Popen(save, stdout=subprocess.PIPE) as saved:
            load = hosts.podman("exec", "-i", "client", "docker", "load", "--quiet")
            subprocess.run(load, stdin=saved.stdout, check=True, stdout=subprocess.DEVNULL)
    return image
