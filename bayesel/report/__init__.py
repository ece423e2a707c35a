"""Showing results: figures, and one HTML page. Nothing here computes a statistic."""

from bayesel.report.page import notebook_html, write_report

__all__ = ["notebook_html", "write_report"]
