"""Run the tables of docs/results.md. Finished runs are kept, so the same command goes on where it stopped."""

import argparse
import sys
from itertools import product
from pathlib import Path

from result_tables.costs import write_costs
from result_tables.report import draw_figure, write_table
from result_tables.runs import run_cell
from result_tables.tables import TABLES

from ocp_mmaction.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*TABLES, "costs"]  # which reads the others' accuracies
    parser.add_argument("--tables", nargs="+", choices=names, default=names)
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/experiments"), help="finished runs")
    parser.add_argument("--docs", type=Path, default=Path("docs"), help="where CSV, tables and the figure go")
    parser.add_argument("--cfg-options", nargs="+", default=[], help="overrides for every run, as key=value")
    options = parser.parse_args()
    for name in filter(TABLES.__contains__, options.tables):
        table = TABLES[name]
        results = {
            (row, column, split, seed): run_cell(
                table.rows[row], table.columns[column], split, seed, options.cfg_options, options.work_dir
            )
            for row, column, split, seed in product(table.rows, table.columns, table.splits, table.seeds)
        }
        print(write_table(name, results, options.docs), flush=True)
    if "costs" in options.tables:
        print(write_costs(options.docs, options.cfg_options))
    draw_figure(options.docs)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
