"""What an engine must remember, kept in the most obvious way."""


class Refused(Exception):
    pass


class Store:
    def __init__(self, rows):
        self.rows = dict(enumerate(rows))
        self.archived = set()
        self.used = set(self.rows)
        self.history = []
        self.keys = {}
        self.columns = list(rows[0])
        self.settings = {"k": 25, "reuse": "coat"}
        self.fitted_on = list(self.rows.values())

    def _need(self, holds):
        if not holds:
            raise Refused

    def _check(self, row):
        self._need(set(row) <= set(self.columns) and row["y"] is not None)
        self._need(isinstance(row["x"], float) and len(row["shape"] or "abc") == 3)

    def retain(self, row, id=None, key=None):
        self._check(row)
        if key in self.keys:
            first, case = self.keys[key]
            self._need(first in self.rows and case == row and id in (None, first))
            return first
        if id is None:
            id = max(each for each in self.used if isinstance(each, int)) + 1
        self._need(id not in self.used)
        self.rows[id] = dict.fromkeys(self.columns) | row
        self.used.add(id)
        self.history.append(("retain", [id]))
        if key:
            self.keys[key] = id, row
        return id

    def update(self, id, values):
        self._need(id in self.rows)
        self._check(row := self.rows[id] | values)
        if row != self.rows[id]:
            self.history.append(("update", [id]))
        self.rows[id] = row

    def add_column(self, name, kind):
        self._need(name not in self.columns)
        self.columns.append(name)
        self.rows = {id: row | {name: None} for id, row in self.rows.items()}
        self.history.append(("add_column", []))

    def configure(self, **settings):
        self._need(settings.get("k") != 0)
        self.settings |= settings
        self.history.append(("configure", []))

    def revise(self, id, outcome):
        self._need(id in self.rows)
        self.rows[id] = self.rows[id] | {"y": outcome}
        self.history.append(("revise", [id]))

    def remove(self, ids):
        self._need(all(id in self.rows and id not in self.archived for id in ids))
        self.archived |= set(ids)
        self.history.append(("remove", ids))

    def restore(self, ids):
        self._need(all(id in self.archived for id in ids))
        self.archived -= set(ids)
        self.history.append(("restore", ids))

    def purge(self, ids):
        self._need(all(id in self.rows for id in ids))
        self.rows = {id: row for id, row in self.rows.items() if id not in ids}
        self.archived -= set(ids)
        self.history = [
            (action, [id for id in named if id not in ids])
            for action, named in self.history
            if not named or set(named) - set(ids)
        ]
        self.history.append(("purge", []))
        self.fitted_on = self.fitted_on and [row for _, row in self.cases()]

    def refit(self):
        self.history.append(("refit", []))
        self.fitted_on = [row for _, row in self.cases()]

    def spread(self):
        """Once a purge has left nothing to fit on, each change brings a new fit."""
        values = [row["x"] for row in self.fitted_on or dict(self.cases()).values()]
        return max(values, default=0) - min(values, default=0)

    def cases(self, *, archived=False):
        return [(id, row) for id, row in self.rows.items() if (id in self.archived) == archived]
