"""A triage desk that asks only what it needs to know, and says what would change its advice.

The patients are made up, and so is the rule behind their outcomes. This is no medical advice.
"""

import numpy as np

import cbr

ENOUGH = 0.005  # bits: a question that gains less would hardly change the answer
CALLERS = {
    "Ada": {"complaint": "chest pain", "age": 71, "pulse": 118, "fever": 36.9, "oxygen": 96},
    "Ben": {"complaint": "cough", "age": 34, "pulse": 80, "fever": 39.6, "oxygen": 89},
    "Cleo": {"complaint": "sprain", "age": 25, "pulse": 72, "fever": 36.7, "oxygen": 98},
}


def past_patients(count: int = 1500) -> cbr.CaseBase:
    random = np.random.default_rng(0)
    complaint = random.choice(["chest pain", "cough", "sprain"], count)
    age = random.integers(18, 90, count)
    pulse = random.integers(55, 130, count)
    fever = random.uniform(36, 40, count).round(1)
    oxygen = random.integers(87, 100, count)
    heart = (complaint == "chest pain") & (pulse + age / 2 > 120)
    lungs = (complaint == "cough") & (oxygen - 2 * (fever > 38.5) < 92)
    table = {"complaint": complaint, "age": age, "pulse": pulse, "fever": fever, "oxygen": oxygen}
    return cbr.CaseBase.from_table(
        table | {"care": np.where(heart | lungs, "now", "later")}, "care"
    )


def consult(desk: cbr.Engine, caller: dict[str, object]) -> None:
    known: dict[str, object] = {}
    while questions := desk.questions(known):
        name, gain = next(iter(questions.items()))
        if gain < ENOUGH:
            break
        known[name] = caller[name]
        print(f"  {name}? {known[name]}")
    solution = desk.solve(known)
    print(f"  See them {solution.outcome} ({solution.confidence:.0%}).")
    for other in desk.counterfactuals(known, fixed=["complaint", "age"], k=1):
        print(f"  It would be {other.outcome} with {other.changes}, as in case {other.match.id}.")


if __name__ == "__main__":
    desk = cbr.fit(past_patients())
    for name, caller in CALLERS.items():
        print(name)
        consult(desk, caller)
