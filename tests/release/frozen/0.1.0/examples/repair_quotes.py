"""An application that embeds the whole cycle: a repair desk that quotes hours from past jobs.

It retrieves similar jobs, adapts their hours, checks the quote, and retains the jobs that it
misjudged. The jobs are made up. The base lives in desk.cbr, so it outlasts the process.
"""

import random
from collections.abc import Mapping
from typing import Any

import cbr
from cbr.similarity import Composite, local

HOURS_PER_UNIT = {"screen": 1.0, "battery": 0.5, "board": 3.0, "water": 4.0}


def new_job(dice: random.Random, faults: list[str]) -> tuple[dict[str, Any], float]:
    """A job as the desk sees it, and the hours that it will really take."""
    job = {"fault": dice.choice(faults), "units": dice.randint(1, 6), "age": dice.randint(0, 8)}
    hours = HOURS_PER_UNIT[job["fault"]] * job["units"] * (1 + job["age"] / 20)
    return job, round(hours * dice.uniform(0.95, 1.05), 1)


# Registered, so that the model file can name them.
@cbr.register("adapt", "by-units")
def by_units(query: Mapping[str, Any], case: Mapping[str, Any]) -> float:
    return case["hours"] * query["units"] / case["units"]


@cbr.register("revise", "half-hours")
def half_hours(query: Mapping[str, Any], solution: cbr.Solution) -> float | None:
    """Quote in half hours, and leave to a person what resembles no past job."""
    return max(0.5, round(solution.outcome * 2) / 2) if solution.confidence > 0.6 else None


def open_desk(dice: random.Random) -> cbr.Engine:
    past = [new_job(dice, ["screen", "battery", "board"]) for _ in range(40)]
    cases = cbr.CaseBase.from_table([job | {"hours": hours} for job, hours in past], "hours")
    similarity = Composite(
        {"fault": "equality", "units": local.Linear(), "age": local.Linear()},
        weights={"fault": 6, "age": 2},
    )
    engine = cbr.Engine(
        cases, similarity, k=3, adapt=by_units, revise=half_hours, retain="when-wrong"
    )
    cbr.save(engine, "desk.cbr")
    return cbr.connect("desk.cbr")


def main() -> None:
    dice = random.Random(0)
    with open_desk(dice) as desk:
        # Water damage is new to the desk.
        for week in range(1, 4):
            errors, referred, retained = [], 0, 0
            for _ in range(30):
                job, hours = new_job(dice, list(HOURS_PER_UNIT))
                quote = desk.solve(job).outcome
                if quote is None:
                    referred += 1
                else:
                    errors.append(abs(quote - hours))
                retained += desk.retain(job, hours) is not None
            print(
                f"week {week}: off by {sum(errors) / len(errors):.1f} h on average, "
                f"{referred} referred to a person, {retained} retained"
            )

    solution = cbr.load("desk.cbr").solve({"fault": "water", "units": 2, "age": 3})
    print(f"\nTwo units with water damage: {solution.outcome} h, from")
    for match in solution.matches:
        print(f"  job {match.id}, similarity {match.similarity:.2f}: {match.case}")


if __name__ == "__main__":
    main()
