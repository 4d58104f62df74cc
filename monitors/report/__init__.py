"""The HTML report of a result: one file that needs neither the data nor a network."""

from monitors.report.rendering import render_report

__all__ = ["render_report"]
