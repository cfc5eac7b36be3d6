"""Curate a base in which a few outcomes are wrong: audit it, shrink it, overrule, and report."""

from pathlib import Path

import networkx as nx
from sklearn.datasets import load_breast_cancer

import cbr
from cbr.maintenance import Budget, Plan, audit, competence_graph, select
from cbr.report import write_report

data = load_breast_cancer(as_frame=True)
table = data.data.assign(diagnosis=data.target_names[data.target])
table = table.sample(frac=1, random_state=0).reset_index(drop=True)
train, later, test = table[:300].copy(), table[300:400], table[400:]

# Spoil some outcomes, so that there is something to find.
spoilt = train.index[::30]
swapped = {"benign": "malignant", "malignant": "benign"}
train.loc[spoilt, "diagnosis"] = train.loc[spoilt, "diagnosis"].map(swapped)

engine = cbr.Engine(cbr.CaseBase.from_table(train, outcome="diagnosis"))
unseen = cbr.CaseBase.from_table(test, outcome="diagnosis")


def show(stage, engine):
    print(f"{stage}: {len(engine.cases)} cases, {cbr.evaluation.score(engine, unseen):.1%} right")


show("At first", engine)
found = audit(engine)
worst = found.suspects.head(10)
print(found, worst, sep="\n")
print(f"{worst.index.isin(spoilt).sum()} of these are among the {len(spoilt)} that were spoilt.")
nx.write_graphml(competence_graph(engine), "competence.graphml")

plan = select(engine, 12, drop=worst.index)
write_report("report.html", engine, plan)

# An expert would do this in an editor: case 1 is to stay whatever the plan says.
path = Path("plan.txt")
plan.write(path)
print("Case 1:", plan.reasons.get(1, "kept"))
path.write_text(path.read_text().replace("\nremove  1 ", "\nkeep    1 "))
plan = Plan.read(path)
plan.apply(engine)
show("Curated", engine)

live = cbr.Engine(engine.cases, engine.similarity, k=engine.k, retain=Budget(20))
for case in later.to_dict("records"):
    live.retain(case)
show(f"After {len(later)} more through a budget", live)

plan.undo(engine)
show("Undone", engine)
print("Wrote report.html, plan.txt and competence.graphml.")
