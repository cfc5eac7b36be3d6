"""Which cases matter, and how to keep only those."""

from cbr.maintenance.auditing.audit import Audit, audit
from cbr.maintenance.auditing.competence import influence
from cbr.maintenance.auditing.graph import competence_graph
from cbr.maintenance.budget.policy import Budget
from cbr.maintenance.marks import mark, marked, unmark
from cbr.maintenance.plans.plan import Plan
from cbr.maintenance.plans.undoing import undo
from cbr.maintenance.selection.selecting import select
from cbr.maintenance.validating import validate

__all__ = [
    "Audit",
    "Budget",
    "Plan",
    "audit",
    "competence_graph",
    "influence",
    "mark",
    "marked",
    "select",
    "undo",
    "unmark",
    "validate",
]
