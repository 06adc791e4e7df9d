"""Small trade files, cut from real ones at test time."""

import zipfile

from tests.support.data import trade_file


def real_lines(day, products):
    """The header and those products' rows, as TAIFEX wrote them."""
    with zipfile.ZipFile(trade_file(day)) as archive:
        header, *rows = archive.read(archive.namelist()[0]).decode("cp950").splitlines()
    return [header, *(row for row in rows if row[9:].partition(",")[0].strip() in products)]


def cut_file(folder, day, products):
    path = folder / f"Daily_{day}.csv"
    path.write_text("\n".join(real_lines(day, products)) + "\n", encoding="cp950", newline="\r\n")
    return path
