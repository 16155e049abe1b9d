"""The programs that will read what was rendered."""

import json
import subprocess
from pathlib import Path

from harness import install
from oslo_config import cfg
from oslo_policy import policy

from tests.support.render import ISOLATED, write

IN_CONTAINER = "/var/lib/kolla/config_files/"


def nova_conf(render, path, folder):
    """``section.option`` -> value, as oslo.config parses it. No option may be there twice."""
    write(folder, {"nova.conf": render.hosts[f"{path}/nova.conf"]})
    sections = {}
    cfg.ConfigParser(str(folder / "nova.conf"), sections).parse()
    found = {f"{name}.{key}": v for name, keys in sections.items() for key, v in keys.items()}
    for name in ("spice", "consoleauth", "site"):
        assert all(len(values) == 1 for values in sections.get(name, {}).values())
    return {option: values[-1] for option, values in found.items()}


def allowed(text, rule, roles):
    """Which of the roles oslo.policy lets through one rule of a policy file."""
    conf = cfg.ConfigOpts()
    conf([], default_config_files=[], default_config_dirs=[])
    enforcer = policy.Enforcer(conf, rules=policy.Rules.load(text), use_conf=False)
    return {role for role in roles if enforcer.enforce(rule, {}, {"roles": [role]})}


def haproxy(render, host, folder, program="haproxy"):
    """What ``haproxy -c`` says of the files that Kolla's config.json puts in the container."""
    install.apt("haproxy", "ca-certificates")
    prefix = f"{host}/haproxy/"
    files = {
        name.removeprefix(prefix): text
        for name, text in render.hosts.items()
        if name.startswith(prefix)
    }
    for entry in json.loads(files["config.json"])["config_files"]:
        source = entry["source"].removeprefix(IN_CONTAINER)
        for name in [name for name in files if name == source or name.startswith(source)]:
            target = Path(entry["dest"], name.removeprefix(source))
            write(folder, {target.relative_to("/"): files[name]})
    write(folder, {"group": "kolla:x:1:\n" + Path("/etc/group").read_text()})
    script = (
        "mount --bind etc/haproxy /etc/haproxy && mount --bind group /etc/group &&"
        f" {program} -c -f /etc/haproxy/haproxy.cfg -f /etc/haproxy/services.d/"
    )
    done = subprocess.run(
        [*ISOLATED, "sh", "-c", script],
        cwd=folder,
        env={"PATH": "/usr/sbin:/usr/bin:/bin"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def sections(text):
    """An HAProxy file as section name -> its lines."""
    found = {}
    for line in text.splitlines():
        if line[:1].isalpha():
            lines = found.setdefault(line.split()[-1], [])
        elif line[:1].isspace() and line.strip():
            lines.append(line.strip())
    return found


def binds(render, host):
    """Every ``bind`` of a load balancer, with the section that it is in."""
    return [
        (name, line.removeprefix("bind "))
        for path, text in render.hosts.items()
        if path.startswith(f"{host}/haproxy/") and path.endswith(".cfg")
        for name, lines in sections(text).items()
        for line in lines
        if line.startswith("bind ")
    ]
