"""A help desk that answers a ticket with the fix of a past one, and learns from each new fix.

The tickets are made up. They live in help_desk.cbr, so a second run knows what the first learnt.
"""

from pathlib import Path

import cbr

MODEL = Path("help_desk.cbr")
PAST = [
    ("printer", "pages come out blank", "Replace the toner cartridge."),
    ("printer", "prints are faint and streaky", "Shake or replace the toner cartridge."),
    ("printer", "pages are very faint", "Put in a new toner cartridge and print a test page."),
    ("printer", "paper is stuck in the tray", "Open the rear door and pull the paper out."),
    ("laptop", "the wifi drops every few minutes", "Update the wifi driver, then restart."),
    ("laptop", "cannot join the office wifi", "Forget the wifi network and join it again."),
    ("laptop", "wifi keeps dropping in meetings", "Restart, and update the wifi driver."),
    ("laptop", "it says the disk is almost full", "Empty the bin and delete old downloads."),
    ("phone", "mail asks for my password again", "Remove the mail account and add it again."),
    ("phone", "no new mail since yesterday", "Add the mail account again, with the new password."),
]
# Each with what a technician would find, if the desk has no answer.
NEW = [
    ("printer", "all my pages are faint", "Replace the toner cartridge."),
    ("laptop", "my wifi keeps dropping", "Update the wifi driver."),
    ("screen", "flickering and flashing", "Swap the display cable."),
]


def open_desk() -> cbr.Engine:
    if not MODEL.exists():
        rows = [dict(zip(("device", "problem", "fix"), row, strict=True)) for row in PAST]
        cases = cbr.CaseBase.from_table(rows, "fix", kinds={"problem": "text", "fix": "text"})
        cbr.save(cbr.Engine(cases, reuse="kernel", k=3, abstain=0.5), MODEL)
    return cbr.connect(MODEL)


def work(desk: cbr.Engine) -> None:
    for device, problem, found in NEW:
        ticket = {"device": device, "problem": problem}
        solution = desk.solve(ticket)
        if solution.outcome is None:
            id = desk.retain(ticket, found)
            print(f"{problem}: no precedent, so a technician's fix is kept as ticket {id}.")
        else:
            like = solution.supporting[0].match
            print(
                f"{problem}: {solution.outcome} (See ticket {like.id}, {like.case['problem']!r}.)"
            )


if __name__ == "__main__":
    for day in ("Monday", "Tuesday, after a restart"):
        print(day)
        with open_desk() as desk:
            work(desk)
