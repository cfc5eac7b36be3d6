"""What an engine must remember, kept in the most obvious way."""


class Refused(Exception):
    pass


class Store:
    def __init__(self, rows):
        self.rows = dict(enumerate(rows))
        self.archived = set()
        self.used = set(self.rows)
        self.history = []

    def _need(self, holds):
        if not holds:
            raise Refused

    def retain(self, row, id=None):
        if id is None:
            id = max(each for each in self.used if isinstance(each, int)) + 1
        self._need(id not in self.used)
        self.rows[id] = dict(row)
        self.used.add(id)
        self.history.append(("retain", [id]))
        return id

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

    def cases(self, *, archived=False):
        return [(id, row) for id, row in self.rows.items() if (id in self.archived) == archived]
