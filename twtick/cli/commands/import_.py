import typer

from connectors.questdb.store import Store
from operators.rules import BarRules
from schemas import tables
from schemas.settings import Settings
from twtick.cli.console import console
from twtick.cli.file_progress import FileProgress, FilesArgument
from twtick.files import file_records

app = typer.Typer()


@app.command("import")
def import_files(files: FilesArgument) -> None:
    """Load TAIFEX files' ticks and bars straight into QuestDB."""
    settings = Settings.load()
    rules = BarRules.of(settings, show_forming=False)
    written = 0
    with Store(settings) as store, FileProgress(files) as progress:
        store.reader.migrate()
        for records in file_records(progress, rules, progress.advance):
            written += len(store.save(records).without_refusals().written)
        for stored in (tables.TICKS, tables.BARS_1M, tables.BAR_REVISIONS, tables.COVERAGE):
            store.reader.wait_applied(stored.name)
        console.print(f"Stored {progress.trade_count:,} ticks and {written:,} new or fuller bars")
