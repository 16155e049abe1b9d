import pytest
import sqlalchemy

from kayobe_kerbside.runtime.db import schema
from kayobe_kerbside.runtime.sessions.history import History


@pytest.fixture
def engine(tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/db")
    sqlalchemy.event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = 0"))
    yield engine
    engine.dispose()


@pytest.fixture
def history(engine):
    schema.upgrade(engine)
    return History(engine)
