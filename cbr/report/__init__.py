"""The curation report: one HTML file that needs nothing else."""

from cbr.report.page import write_report

__all__ = ["write_report"]
