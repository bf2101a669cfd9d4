"""Creating the current schema, and upgrading every older format to it."""

from importlib.resources import files

from nightmoves.store.database import Database, StoreError
from nightmoves.store.events import EventRepository
from nightmoves.store.migrations import format1, format2
from nightmoves.store.sources import SourceRepository

FORMAT_VERSION = 3


def require_supported_format(database: Database) -> None:
    if database.format_version > FORMAT_VERSION:
        raise StoreError(
            f"{database.path} has format {database.format_version}; upgrade Nightmoves to open it"
        )


def create_indexes(database: Database) -> None:
    database.execute_script(files("nightmoves.store").joinpath("indexes.sql").read_text("utf-8"))


def upgrade_database(
    database: Database, sources: SourceRepository, events: EventRepository
) -> None:
    """Bring the database to `FORMAT_VERSION` in one transaction."""
    if database.format_version == FORMAT_VERSION:
        return
    with database.begin_transaction():
        directory = database.path and database.path.parent
        # Read the version again: another process may have upgraded it meanwhile.
        if database.format_version == 0:
            schema = files("nightmoves.store").joinpath("schema.sql").read_text("utf-8")
            database.execute_script(schema)
            if directory:
                format1.import_records(directory, database, sources, events)
        elif database.format_version == 2 and directory:
            format2.upgrade_schema(directory, database, sources)
        database.execute_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
