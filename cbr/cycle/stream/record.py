"""What an engine keeps of how it answered the cases that it then retained."""

import attrs
import numpy as np

# The columns of a test: the answer's error, a constant answer's, the conformal score, whether the
# interval or set held the truth, and whether the case was unfamiliar. NaN is for not known.
ERROR, CONSTANT, SCORE, COVERED, UNFAMILIAR = range(5)
# The level of the intervals and sets whose coverage is recorded.
LEVEL = 0.9
# With fewer scores than this, those of left-out cases tell more.
FEWEST_SCORES = 100
MOST_SCORES = 1000
# Each changed case pays for fitting this many. Growth by halves takes three.
_REPAYMENT = 4
# A fit of few cases still fills whole tables, which costs as much as this many cases do.
OVERHEAD = 1000
# A blurred error is one of so many in each doubling, and so within 0.6% of the true one.
_STEPS = 64


def untested(count: int) -> np.ndarray:
    return np.full((count, 5), np.nan, np.float32)


@attrs.frozen(eq=False)
class Record:
    """The retained cases are the last of an engine's, so no id is needed here.

    Attributes:
        tests: a row for each retained case, in their order, but for those that are `waiting`.
        waiting: how many of the last cases are yet to be tested, which is quicker in a batch.
        current: how many of the last tests were under the present settings and selection.
        changed: how many cases came, went or were edited since the model was learnt.
        debt: how many cases were fitted in learning again, less those that changes have paid for.
    """

    tests: np.ndarray = attrs.field(factory=lambda: untested(0))
    waiting: int = 0
    current: int = 0
    changed: int = 0
    debt: int = 0

    def changing(self, count: int, retained: int = 0) -> "Record":
        debt = max(0, self.debt - _REPAYMENT * count)
        return Record(self.tests, self.waiting + retained, self.current, self.changed + count, debt)

    def tested(self, tests: np.ndarray) -> "Record":
        """With the tests of the first cases that were waiting."""
        return attrs.evolve(
            self,
            tests=np.vstack([self.tests, tests]),
            waiting=self.waiting - len(tests),
            current=self.current + len(tests),
        )

    def without(self, positions: np.ndarray, size: int) -> "Record":
        """Without the cases at those positions, of that many.

        An error is a distance to an answer, which may have been the outcome of one of those. So
        the errors that stay are blurred.
        """
        rows = positions - (size - self.waiting - len(self.tests))
        tested = rows[(rows >= 0) & (rows < len(self.tests))]
        tests = np.delete(self.tests, tested, axis=0)
        with np.errstate(divide="ignore"):
            powers = np.round(np.log2(tests[:, [ERROR, CONSTANT]]) * _STEPS) / _STEPS
        tests[:, [ERROR, CONSTANT]] = np.exp2(powers)
        return attrs.evolve(
            self,
            tests=tests,
            waiting=self.waiting - int((rows >= len(self.tests)).sum()),
            current=self.current - int((tested >= len(self.tests) - self.current).sum()),
        )

    def scores(self) -> np.ndarray:
        """The latest conformal scores, oldest first."""
        scores = self.tests[len(self.tests) - min(self.current, MOST_SCORES) :, SCORE]
        return scores[~np.isnan(scores)].astype(np.float64)
