"""Serves one OpenStack API. They parse ``sys.argv``, so gunicorn's own command can't start them."""

import importlib
import sys
from typing import Any

from gunicorn.app.base import BaseApplication
from sqlalchemy.orm import configure_mappers

module, address = sys.argv[1:]
del sys.argv[1:]


class Server(BaseApplication):  # type: ignore[misc]
    def load_config(self) -> None:
        # No kept connections: closing an idle one can fail the request that Nova is just sending.
        for name, value in {"bind": address, "threads": 8, "timeout": 180, "keepalive": 0}.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        application = importlib.import_module(module).application
        # Neutron's first query for ports fails unless something has already done this.
        configure_mappers()
        return application


Server().run()
