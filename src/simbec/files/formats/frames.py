"""Parquet tables and spreadsheets."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from simbec.basics.arrays import Array
from simbec.basics.console import listed
from simbec.basics.extras import require
from simbec.files.base import Clean, Hints, RecordingFile, source_names
from simbec.files.formats.table_clocks import is_time, read_clock
from simbec.files.formats.table_headers import unit_of
from simbec.files.formats.tables import TableFile
from simbec.inputs.roles import CLOCK, reasons_to_leave_out

# The library that reads each kind of spreadsheet.
READERS = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odf"}


class ParquetFile(RecordingFile):
    kind = "Parquet"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        super().__init__(paths)
        self.arrow = require("pyarrow", "Reading Parquet files")
        self.parquet = require("pyarrow.parquet", "Reading Parquet files")
        self.table = self.parquet.read_table(self.path)
        self.names = list(self.table.column_names)
        self.units = [unit_of(name, "") for name in self.names]
        columns = [*map(self._numbers, range(len(self.names)))]
        self.reasons = reasons_to_leave_out(self.names, columns)
        index = (self.table.schema.pandas_metadata or {}).get("index_columns", [])
        for pick, (name, column) in enumerate(zip(self.names, columns, strict=True)):
            is_stamps = self.arrow.types.is_temporal(self.table.field(pick).type)
            if is_stamps or name in index:
                self.reasons[pick] = CLOCK
            if column is None or not self.reasons[pick] or self.rate:
                continue
            unit = "s" if is_stamps else self.units[pick]
            if is_time(name, unit, column) and (clock := read_clock(column, unit)):
                self.rate, self.breaks = clock.rate, clock.breaks

    def read(self, picks: list[int]) -> Array:
        columns = [*map(self._numbers, picks)]
        if texts := [self.names[n] for n, each in zip(picks, columns, strict=True) if each is None]:
            raise ValueError(f"In {self.path}, {texts[0]!r} holds no numbers. Pick other channels.")
        return np.array(columns).T

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        table, old = self.table, self.read(picks)
        for pick, before, after in zip(picks, old.T, clean(old).T, strict=True):
            if np.array_equal(before, after, equal_nan=True):
                continue
            field, nulls = table.field(pick), table.column(pick).is_null().to_numpy()
            kind = field.type if self.arrow.types.is_floating(field.type) else self.arrow.float64()
            column = self.arrow.array(after, mask=nulls).cast(kind)
            table = table.set_column(pick, field.with_type(kind), column)
        # pandas' own note of the types would turn cleaned integers back.
        if table.schema != self.table.schema and (about := table.schema.pandas_metadata):
            changed = {
                new.name
                for new, was in zip(table.schema, self.table.schema, strict=True)
                if new != was
            }
            for column in (each for each in about["columns"] if each["field_name"] in changed):
                column |= {"pandas_type": "float64", "numpy_type": "float64"}
            table = table.replace_schema_metadata(
                table.schema.metadata | {b"pandas": json.dumps(about)}
            )
        self.parquet.write_table(table, path)

    def write_sources(self, path: Path, sources: Array) -> None:
        pd.DataFrame(sources, columns=source_names(sources)).to_parquet(path)

    def sources_name(self) -> str:
        return "sources.parquet"

    def _numbers(self, pick: int) -> Array | None:
        """A column as floats, with times as seconds from the first, or None for any other."""
        column = self.table.column(pick).to_pandas()
        if column.dtype.kind in "mM":
            return (column - column.min()).dt.total_seconds().to_numpy()
        return column.to_numpy(float) if column.dtype.kind in "biuf" else None


class SheetFile(TableFile):
    """One sheet, read as the text table that it would be exported as."""

    kind = "spreadsheet"

    def __init__(self, paths: Sequence[Path], hints: Hints) -> None:
        self.sheet = hints.variable
        super().__init__(paths, hints)

    def output_name(self, stem: str) -> str:
        return stem + (".xlsx" if self.suffix.lower() == ".xlsx" else ".csv")

    def write_cleaned(self, path: Path, picks: list[int], clean: Clean) -> None:
        if path.suffix.lower() != ".xlsx":
            super().write_cleaned(path, picks, clean)
            self.notes.append(
                f"No library rewrites {self.suffix} files whole, so {path.name} is CSV."
            )
            return
        book = require("openpyxl", "Writing spreadsheets").load_workbook(self.path)
        sheet, old = book[self.sheet], self.read(picks)
        new, rows, columns = clean(old), self.rows, np.array(picks)
        if self.sample_columns:
            old, new, rows, columns = old.T, new.T, self.rows[picks], np.array(self.sample_columns)
        for row, column in np.argwhere((old != new) & ~np.isnan(new)).tolist():
            sheet.cell(int(rows[row]) + 1, int(columns[column]) + 1, float(new[row, column]))
        book.save(path)
        self.notes.append(f"{path.name} keeps the cells of every sheet, but may lose drawings.")

    def _read_lines(self) -> list[str]:
        engine = READERS[self.suffix.lower()]
        require(engine, f"Reading {self.suffix} files")
        sheets = pd.read_excel(self.path, None, header=None, dtype=object, engine=engine)
        filled = [name for name, cells in sheets.items() if cells.size]
        self.sheet = self.sheet or (filled[0] if len(filled) == 1 else None)
        if self.sheet not in filled:
            there = f"Choose one with --variable: {listed(filled)}" if filled else "It has none"
            raise ValueError(f"one sheet with cells is needed. {there}")
        self.encoding, self.line_end, text = "utf_8", "\n", io.StringIO()
        # Each row must stay one line, since the line's number leads back to the cell.
        cells = sheets[self.sheet].fillna("").astype(str).replace(r"[\r\n]+", " ", regex=True)
        csv.writer(text, lineterminator="\n").writerows(cells.to_numpy().tolist())
        return text.getvalue().split("\n")
