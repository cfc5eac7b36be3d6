"""The commands and flags that the manual shows, run in one process because each start is slow."""

import contextlib
import io
import shlex
from importlib.metadata import entry_points

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
table = pd.DataFrame({"ref": range(60), "a": rng.uniform(1, 9, 60), "b": rng.uniform(1, 9, 60)})
table["wood"] = rng.choice(["oak", "elm"], 60)
table["note"] = rng.choice(["dry and split", "planed and oiled"], 60)
table["lot"] = table.index // 2
table["y"] = np.where(table.a > 5, "beam", "peg")
table.to_csv("w.csv", index=False)
table.to_excel("w.xlsx", index=False)
table[["a", "b"]].to_csv("bare.csv", index=False, header=False)

CASES = "w.csv --outcome y --id ref --ignore lot --kind note=text"
STAKES = "--cost beam,peg=3 --class-weight balanced --floor 2"
WHERE = "--where wood=oak,elm --where a=1..9 --where 'b>=1' --where 'wood!=fir' --where note~and --where 'note!~wet'"
COMMANDS = f"""
plugins --threads 1 --memory 1GB
fit {CASES} --write-similarity w.toml
fit {CASES} --similarity w.toml --reuse vote -k all --time lot -o toml.cbr
fit {CASES} --similarity k-prototypes:gamma=2,squared=false --max-cases 9 --method random -o few.cbr
fit {CASES} -k 5 --retain always --abstain 0.1 --min-familiarity 2% {STAKES} --group lot --calibrate --seed 1 -o w.cbr
fit w.xlsx --sheet 1 --header --outcome y --id ref --auto --opaque never -o auto.cbr
fit bare.csv --format-in csv --separator , --decimal . --encoding cp1252 --no-header --names a,b --dates dmy --missing '' --outcome b --adapt differences -o b.cbr
predict w.cbr w.csv --id ref --level 90% --familiarity --weight a=2 {WHERE} --format json -o out.json
retrieve w.cbr a=2..3 wood=oak,elm -k all --min-similarity 0.1 --diversity 0.5 --weight a=2 {WHERE} --format csv
retrieve w.cbr w.csv -o out.xlsx
update w.cbr w.csv --id ref
retain w.cbr ref=60 a=2 wood=oak y=peg
configure w.cbr -k 10 --similarity gower --reuse kernel --retain when-wrong --min-familiarity 1% {STAKES} --group lot
configure b.cbr --adapt none
configure toml.cbr --time lot
audit {CASES} --similarity gower --group lot --seed 1 --all --format csv -o audit.csv
audit w.cbr
revise w.cbr 17 bow --new-class
mark few.cbr confirmed 5 6
mark few.cbr banned
mark few.cbr confirmed 5 --clear
curate few.cbr -o next.cbr
curate {CASES} --similarity gower --reuse kernel --max-cases 9 --keep 1,2 --drop 3 {STAKES} --group lot --seed 1 --plan plan.txt
curate {CASES} --apply plan.txt -o kept.csv
curate {CASES} --start plan.txt --reuse kernel --max-cases 9 -o kept.parquet
curate {CASES} --tolerance 1% --method random --auto --opaque allow --time lot -o kept.cbr
evaluate {CASES} --folds 2 --similarity gower --similarity euclidean {STAKES} --group lot --format table
evaluate {CASES} --folds 2 --auto --time lot -o scores.jsonl
export w.cbr --format csv -o all.csv
"""
# These would not end, so their help must name the flags.
SERVERS = {"serve": "--port --host --workers --read-only --allow-host --allow-origin", "demo": "--serve"}


def cbr(line):
    try:
        status = entry_points(group="console_scripts")["cbr"].load()(shlex.split(line))
    except SystemExit as stop:
        status = stop.code
    assert not status, line


for line in COMMANDS.strip().splitlines():
    cbr(line)
for command, flags in SERVERS.items():
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        cbr(f"{command} --help")
    assert set(flags.split()) <= set(shown.getvalue().split()), command
