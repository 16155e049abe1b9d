"""The mixin's own tables. The lab upgrades a MariaDB that the last release filled."""

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from kayobe_kerbside.runtime.db import migrations, schema
from kayobe_kerbside.runtime.sessions import last_release
from kayobe_kerbside.runtime.sessions.history import History
from kayobe_kerbside.runtime.sessions.tables import METADATA


def run(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            connection.execute(sql.text(statement))


def differences(engine):
    with engine.connect() as connection:
        options = {"version_table": migrations.VERSION_TABLE}
        return compare_metadata(MigrationContext.configure(connection, opts=options), METADATA)


def test_the_migrations_make_the_tables_that_the_code_uses(engine):
    assert differences(engine)
    schema.upgrade(engine)
    assert differences(engine) == []


def test_a_migration_that_was_cut_off_is_finished_and_loses_no_row(engine, history):
    history.add("kept", user_name="Zoë")
    run(
        engine,
        f"DELETE FROM {migrations.VERSION_TABLE}",
        "ALTER TABLE mixin_history DROP COLUMN checked",
        "DROP TABLE mixin_urls",
    )
    schema.upgrade(engine)
    assert (differences(engine), History(engine).get("kept").user_name) == ([], "Zoë")


@pytest.mark.parametrize(
    ("up_for", "seen", "stays"), [(0, 1, True), (4000, 2**40, True), (4000, 1, False)]
)
def test_the_last_releases_table_goes_once_no_node_uses_it(
    engine, history, monkeypatch, up_for, seen, stays
):
    columns = "session_id, connection_ref, seen"
    run(
        engine,
        f"CREATE TABLE mixin_sessions ({columns})",
        f"INSERT INTO mixin_sessions VALUES (1, 2, {seen})",
    )
    monkeypatch.setattr(last_release, "_STARTED", last_release._STARTED - up_for)
    last_release.drop_once_unused(history)
    assert sql.inspect(engine).has_table("mixin_sessions") == stays
