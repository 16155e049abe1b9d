"""The page's files and spice-html5's, read once and kept under a name that changes with them."""

import gzip
import hashlib
import mimetypes
from pathlib import Path
from string import Template
from typing import NamedTuple

from .. import settings

CLIENT = "usr/share/spice-html5"  # Where Debian's package has it.
_PAGE = Path(__file__).with_name("page")


class File(NamedTuple):
    kind: str
    content: bytes
    gzipped: bytes


class Files(NamedTuple):
    page: str
    by_path: dict[str, File]


def load() -> Files | None:
    """Gives None in an image that lacks the client."""
    client = settings.path(CLIENT)
    if not (client / "main.js").exists():
        return None
    ours = {path.name: path for path in _PAGE.iterdir() if path.suffix in (".js", ".css")}
    scripts = *client.glob("*.js"), *client.glob("thirdparty/*.js")
    paths = ours | {f"spice/{path.relative_to(client)}": path for path in scripts}
    contents = {name: paths[name].read_bytes() for name in sorted(paths)}
    folder = f"static/{hashlib.sha256(repr(contents).encode()).hexdigest()[:12]}"
    # Asked for at once, and not as each import is found.
    preload = (f'<link rel="modulepreload" href="{folder}/{n}">' for n in contents if ".js" in n)
    template = Template((_PAGE / "index.html").read_text())
    return Files(
        template.substitute(static=folder, preload="\n".join(preload)),
        {
            f"{folder}/{name}": File(mimetypes.guess_type(name)[0] or "", data, gzip.compress(data))
            for name, data in contents.items()
        },
    )
