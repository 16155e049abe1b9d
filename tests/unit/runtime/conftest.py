import json

import pytest
import sqlalchemy

from kayobe_kerbside.common.declaration import DEFAULT, PROFILE
from kayobe_kerbside.common.profile import Profile
from kayobe_kerbside.runtime.db import schema
from kayobe_kerbside.runtime.sessions import declared
from kayobe_kerbside.runtime.sessions.history import History

NONE = Profile()


@pytest.fixture
def engine(tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/db")
    sqlalchemy.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = 0"))
    yield engine
    engine.dispose()


@pytest.fixture
def history(engine):
    schema.upgrade(engine)
    declared.replace(history := History(engine), {PROFILE: {DEFAULT: "{}"}})
    return history


@pytest.fixture
def declare(history):
    """Gives projects their profiles, as a deploy does."""

    def declare(default=NONE, **projects):
        stored = {
            id: json.dumps(each._asdict()) for id, each in {DEFAULT: default, **projects}.items()
        }
        declared.replace(history, {PROFILE: stored})

    return declare
