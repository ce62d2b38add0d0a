"""The experiments behind docs/results.md: what each table holds, running them, and writing them up."""
