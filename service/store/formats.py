"""The store's format: an Alembic revision, which only ever moves forward."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

_SCRIPTS = "service.store:migrations"


def known_formats() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def format_of(connection: Connection) -> str | None:
    """None where there is no store. One that a newer version has written is refused."""
    found = MigrationContext.configure(connection).get_current_revision()
    if found is not None and found not in known_formats():
        raise ValueError(
            f"the store has format {found}, from a newer Roadcast than this one: "
            "upgrade, or restore a backup made by this version"
        )
    return found


def upgrade(connection: Connection, to: str = "head") -> None:
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, to)


def _config() -> Config:
    config = Config()
    config.set_main_option("script_location", _SCRIPTS)
    return config
