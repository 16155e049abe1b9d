"""Runs on a lab host, and does to the stand-ins what Kolla does to its containers.

up NAME...   (re)starts each one whose generated config has changed, and waits for it
start NAME   a container's first process: copies its config in, then runs the program
bootstrap    creates OpenStack's databases and catalog
"""

import base64
import configparser
import filecmp
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from services import CONTROL_PLANE, SERVICES, Service

HERE = Path(__file__).parent
SHARED = (
    "/usr:/usr:ro",
    "/opt:/opt",
    "/etc/kolla:/etc/kolla:ro",
    "/var/lib/lab:/var/lib/lab",
    "kolla_logs:/var/log/kolla",
)


def generated(service: Service) -> dict[Path, Path]:
    """Each file that Kolla has written for the service, and where the container wants it."""
    return {
        source: Path(target)
        for folder in reversed(service.folders)
        for name, target in service.files.items()
        if (source := Path("/etc/kolla", folder, name)).exists()
    }


def is_current(name: str) -> bool:
    """As Kolla does, looks for each generated file in the container, and misses a removal."""
    if inspect(name, "{{.State.Running}}") != "true":
        return False
    root = f"/proc/{inspect(name, '{{.State.Pid}}')}/root"
    copies = {
        file: Path(f"{root}{target / file.relative_to(source)}")
        for source, target in generated(SERVICES[name]).items()
        for file in filter(Path.is_file, [source, *source.glob("*")])
    }
    return all(copy.exists() and filecmp.cmp(file, copy, False) for file, copy in copies.items())


def inspect(name: str, template: str) -> str:
    command = ["docker", "inspect", "--format", template, name]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def docker_run(*options: str) -> list[str]:
    mounts = [f"-v={mount}" for mount in SHARED]
    return ["docker", "run", "--network=host", *mounts, *options]


def up(names: list[str]) -> None:
    make_token_key()
    changed = [name for name in names if restart_if_changed(name)]
    deadline = time.monotonic() + 150
    for name in changed:
        while subprocess.run(SERVICES[name].ready, shell=True, capture_output=True).returncode:
            if time.monotonic() > deadline or inspect(name, "{{.RestartCount}}") not in "01":
                subprocess.run(["docker", "logs", "--tail=40", name])
                sys.exit(f"{name} did not start")
            time.sleep(1)
        print(f"started {name}")


def restart_if_changed(name: str) -> bool:
    service = SERVICES[name]
    if is_current(name):
        return False
    subprocess.run(["docker", "rm", "--force", name], capture_output=True)
    options = ["--detach", "--restart=unless-stopped", f"--name={name}", *service.options]
    options.append("--label=kolla_version=lab")
    command = ["localhost/lab/standin", "python3", "-B", __file__, "start", name]
    subprocess.run(docker_run(*options, *command), check=True, stdout=subprocess.DEVNULL)
    return True


def start(service: Service) -> None:
    shutil.copytree(HERE / "conf", "/etc/lab", dirs_exist_ok=True)
    shutil.copy(HERE / "conf/haproxy.cfg", "/etc/haproxy")
    shutil.copy("/opt/openstack/etc/nova/api-paste.ini", "/etc/lab")
    for folder in ("/etc/haproxy/services.d", "/var/lib/haproxy"):
        Path(folder).mkdir(parents=True, exist_ok=True)
    for source, target in generated(service).items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(target, ignore_errors=True)
        subprocess.run(["cp", "-rT", source, target], check=True)
    if service.project:
        write_config(service.project, service.sections)
        os.environ[f"OS_{service.project.upper()}_CONFIG_DIR"] = "/etc/lab"
    os.execvp(service.command.split()[0], service.command.split())


def write_config(project: str, sections: tuple[str, ...]) -> None:
    """The lab's own plumbing, with the sections under test taken from Kolla's generated file."""
    config, kolla = (configparser.RawConfigParser(strict=False, default_section="-") for _ in "ab")
    config.read([HERE / "conf/common.conf", HERE / f"conf/{project}.conf"])
    kolla.read(f"/etc/{project}/{project}.conf")
    config.read_dict({name: kolla[name] for name in sections if name in kolla})
    config["DEFAULT"]["my_ip"] = socket.gethostbyname(socket.gethostname())
    name = "glance-api" if project == "glance" else project
    with Path(f"/etc/lab/{name}.conf").open("w") as file:
        config.write(file)


def make_token_key() -> None:
    keys = Path("/var/lib/lab/keys")
    if not keys.exists():
        keys.mkdir(parents=True)
        (keys / "0").write_bytes(base64.urlsafe_b64encode(os.urandom(32)))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["up", "control-plane"]:
            up(["keystone"])
            up(list(CONTROL_PLANE))
        case ["up", *names]:
            up(names)
        case ["start", name]:
            start(SERVICES[name])
        case ["bootstrap"]:
            for project in ("keystone", "nova", "placement", "glance", "neutron"):
                Path("/etc/lab").mkdir(exist_ok=True)
                write_config(project, ())
            os.execvp("sh", ["sh", str(HERE / "bootstrap.sh")])
        case _:
            sys.exit(__doc__)
