"""Results as CSV, as the tables in docs/results.md, and as its figure."""

import csv
from pathlib import Path
from statistics import mean, stdev

from matplotlib.figure import Figure

from .runs import Result
from .tables import TABLES, Table

Results = dict[tuple[str, str, int, int], Result]  # by row, column, split and seed


def write_table(name: str, results: Results, docs: Path) -> str:
    """Write `results/<name>.csv` in `docs`, and the table, also returned, at its marker in results.md."""
    (docs / "results").mkdir(parents=True, exist_ok=True)
    with (docs / "results" / f"{name}.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["row", "column", "split", "seed", "top1", "parameters", "cpu_seconds"])
        for key, result in results.items():
            writer.writerow([*key, f"{result.top1:.4f}", result.parameters, f"{result.seconds:.1f}"])
    return put_in_page(name, as_markdown(TABLES[name], results), docs)


def read_runs(docs: Path, name: str) -> list[dict[str, str]]:
    """The rows of a table's CSV file."""
    return list(csv.DictReader((docs / "results" / f"{name}.csv").read_text().splitlines()))


def put_in_page(name: str, text: str, docs: Path) -> str:
    """Put a table, which is returned, at its marker in results.md."""
    page = docs / "results.md"
    if page.is_file():
        before, start, rest = page.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
        if start:
            page.write_text(before + start + text + rest[rest.index("<!-- end -->") :], encoding="utf-8")
    return text


def as_markdown(table: Table, results: Results) -> str:
    """Top-1 is the mean over splits, with the standard deviation over seeds where there are several."""

    def cells(row: str, column: str) -> list[str]:
        seeds = [[results[row, column, split, seed] for split in table.splits] for seed in table.seeds]
        top1 = [100 * mean(run.top1 for run in runs) for runs in seeds]
        spread = f" ± {stdev(top1):.1f}" if len(top1) > 1 else ""
        seconds = mean(run.seconds for runs in seeds for run in runs)
        return [f"{mean(top1):.1f}{spread}", f"{seeds[0][0].parameters / 1e3:,.0f}k, {seconds:.0f} s"]

    lines = [[table.heading, *(cell for column in table.columns for cell in (column, "cost"))]]
    lines.append(["---", *["---:"] * 2 * len(table.columns)])
    lines += [[row, *(cell for column in table.columns for cell in cells(row, column))] for row in table.rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw_figure(docs: Path) -> None:
    """Draw `results/settings.png` from the CSV files of the plotted tables that have been run."""
    files = {name: docs / "results" / f"{name}.csv" for name, table in TABLES.items() if table.plotted}
    if not (names := [name for name, path in files.items() if path.is_file()]):
        return
    figure = Figure(figsize=(3.2 * len(names), 3), layout="constrained")
    panels = figure.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, names, strict=True):
        table, runs = TABLES[name], read_runs(docs, name)
        for column in table.columns:
            scores = [
                100 * mean(float(run["top1"]) for run in runs if (run["row"], run["column"]) == (row, column))
                for row in table.rows
            ]
            axes.plot(list(table.rows), scores, marker="o", label=column)
        axes.set_xlabel(table.heading)
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Top-1 on J-HMDB, %")
    panels[0].legend()
    figure.savefig(docs / "results" / "settings.png", dpi=100)
