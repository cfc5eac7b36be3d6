"""The idempotency keys of retains, by which a repeated one adds nothing."""

from collections.abc import Collection
from typing import Any, NamedTuple

import attrs

from cbr import codec
from cbr.cases import CaseBase, Id
from cbr.cases.shared import SharedList
from cbr.errors import DuplicateId, InputError, shown


class Receipt(NamedTuple):
    """Digests of a key and of the case that came with it. A purge leaves only the key's."""

    key: int
    case: int | None = None
    id: Id | None = None

    @classmethod
    def of(cls, key: str, case: CaseBase) -> "Receipt":
        if not isinstance(key, str) or not key:
            raise InputError(f"A key must be text that is not empty, not {shown(key)}.")
        # By name, and without gaps, so that a column added in between makes no difference.
        known = {name: value for name, value in case.rows()[0].items() if value is not None}
        return cls(codec.digest(key), codec.digest(known), case.id_list[0])


@attrs.frozen
class Receipts:
    """Immutable. Adding one and finding one cost O(1)."""

    keys: SharedList[int] = attrs.field(factory=SharedList)
    receipts: SharedList[Receipt] = attrs.field(factory=SharedList)

    @classmethod
    def of(cls, rows: Collection[Any]) -> "Receipts":
        return cls(SharedList(row[0] for row in rows), SharedList(Receipt(*row) for row in rows))

    def extended(self, receipt: Receipt) -> "Receipts":
        return Receipts(self.keys.extended([receipt.key]), self.receipts.extended([receipt]))

    def without(self, ids: Collection[Id]) -> "Receipts":
        return self.of([Receipt(each.key) if each.id in ids else each for each in self.receipts])

    def earlier_id(self, receipt: Receipt, *, same_id: bool) -> Id | None:
        """The id that this retain got before, if its key is known."""
        position = self.keys.find(receipt.key)
        if position is None:
            return None
        earlier = self.receipts[position]
        if earlier.id is None:
            raise DuplicateId("That key was used for a case that has since been purged.")
        if earlier.case != receipt.case or (same_id and earlier.id != receipt.id):
            raise DuplicateId(f"That key was used for another case, the one of id {earlier.id!r}.")
        return earlier.id
