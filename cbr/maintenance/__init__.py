"""Which cases matter, and how to keep only those."""

from cbr.maintenance.auditing import Audit, audit
from cbr.maintenance.budget import Budget
from cbr.maintenance.competence import influence
from cbr.maintenance.graph import competence_graph
from cbr.maintenance.plan import Plan
from cbr.maintenance.selecting import select

__all__ = ["Audit", "Budget", "Plan", "audit", "competence_graph", "influence", "select"]
