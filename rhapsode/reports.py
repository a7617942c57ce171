"""The parts of a report, under the names that the client gives them."""

from rhapsode_schema.reports import Action, Omission, Report
from rhapsode_schema.reports import ReportRow as Row
from rhapsode_schema.reports import ReportSegment as Segment

__all__ = ["Action", "Omission", "Report", "Row", "Segment"]
