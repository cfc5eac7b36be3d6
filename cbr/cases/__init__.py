"""The schema and the columnar case base."""

from cbr.cases.casebase import CaseBase
from cbr.cases.schema import Attribute, Id, Schema
from cbr.cases.table import Table

__all__ = ["Attribute", "CaseBase", "Id", "Schema", "Table"]
