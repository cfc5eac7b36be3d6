"""A recommender of flats, which takes soft wishes and hard limits, and offers a varied choice.

The flats are made up. They live in flats.cbr, so a new listing outlasts the process.
"""

import random
from pathlib import Path

import cbr
from cbr.similarity import Composite, local

MODEL = Path("flats.cbr")
DISTRICTS = {"centre": 22, "harbour": 18, "park": 16, "suburb": 11}  # rent by the square metre
EXTRAS = ["balcony", "garden", "lift", "parking"]


def listings(count: int) -> cbr.CaseBase:
    dice, flats = random.Random(0), []
    for _ in range(count):
        district, area = dice.choice(list(DISTRICTS)), dice.randrange(30, 140, 5)
        rent = round(area * DISTRICTS[district] * dice.uniform(0.9, 1.1), -1)
        extras = set(dice.sample(EXTRAS, dice.randint(0, 3)))
        flats.append({"district": district, "area": area, "rent": rent, "extras": extras})
    return cbr.CaseBase.from_table(flats)


def open_flats() -> cbr.Engine:
    if not MODEL.exists():
        measures = {
            "district": local.Table({"centre": {"harbour": 0.6}, "park": {"suburb": 0.6}}),
            "area": local.Linear(40),
            "rent": local.Linear(800, prefer="less"),
            "extras": local.Tversky(alpha=1, beta=0),  # more than was asked for does no harm
        }
        cbr.save(cbr.Engine(listings(40), Composite(measures, weights={"area": 2})), MODEL)
    return cbr.connect(MODEL)


def recommend(flats: cbr.Engine, diversity: float) -> None:
    wish = {"area": cbr.Between(60, 80), "district": ["harbour", "park"], "extras": {"balcony"}}
    limit = {"rent": cbr.Between(None, 1400)}
    print(f"\nAbout 60 to 80 m², harbour or park, with a balcony; diversity {diversity}:")
    for match in flats.retrieve(wish, k=4, where=limit, diversity=diversity):
        flat = match.case
        missed = ", ".join(name for name, part in match.parts.items() if part < 1)
        extras = "/".join(sorted(flat["extras"])) or "no extras"
        offer = f"{flat['area']} m², {flat['district']}, {flat['rent']:.0f} a month, {extras}"
        print(f"  {match.similarity:4.0%} {offer}", f"(not quite the {missed})" if missed else "")


def main() -> None:
    with open_flats() as flats:
        recommend(flats, diversity=0)
        recommend(flats, diversity=0.5)
        new = flats.retain({"district": "park", "area": 72, "rent": 990, "extras": {"balcony"}})
    with open_flats() as flats:
        print(f"\nAfter a restart, the new listing is still there: {flats.cases[new]}")


if __name__ == "__main__":
    main()
