"""``minimize`` with a journal, time limits or failures: one search after another, as needed."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from pcmpi.api.calling import CountedFunction, SumOfSquares
from pcmpi.api.journal import Journal
from pcmpi.api.judge import Judge
from pcmpi.api.recipe import Recipe
from pcmpi.api.run import SPENT, Run
from pcmpi.api.starting import elite
from pcmpi.core.arrays import Floats
from pcmpi.core.errors import InputError, ObjectiveError
from pcmpi.core.seeds import derive
from pcmpi.evaluations.attempts import Call, Job
from pcmpi.evaluations.dispatch import dispatching
from pcmpi.evaluations.identity import fingerprint
from pcmpi.evaluations.stream import DivergedError, ExhaustedError, Stream, Value
from pcmpi.evaluations.tally import Tally
from pcmpi.store.journal import Header, Row

OUT_OF_TIME = "The time limit has been reached."
_ELITE = 16
"""A population that goes on from earlier evaluations starts with this many of them."""
_SAME_VALUE = 1e-9


@dataclass(kw_only=True)
class Supervisor:
    """Resumes the journal's latest search by replaying it.

    Where that cannot be, as with a larger budget or on a CPU that rounds otherwise, a new search
    gets what is left of the budget, and starts from the best of the evaluations so far.

    Attributes
    ----------
    objective
        What the user gave, with its arguments. ``call`` is how it is called.
    seed
        ``is_seeded`` says whether the user gave it. Otherwise a journal's own seed comes first.
    """

    recipe: Recipe
    objective: object
    call: Call
    residuals: bool
    tally: Tally
    seed: int
    is_seeded: bool
    x0: Floats | None
    callback: Callable[..., Any] | None
    disp: bool

    def complete(
        self,
        journal: Journal | None,
        workers: Any,
        timeout: float | None,
        skips: bool,
        progress: bool,
    ) -> OptimizeResult:
        description, tally = self.recipe.variables.description, self.tally
        self._journal, self._header = journal, Header(description, self.residuals)
        self._keep: Callable[[list[Row]], None] = lambda rows: None
        rows: list[Row] = []
        with ExitStack() as stack:
            if journal:
                opened = journal.opened(description, self.residuals, lambda: tally.progress)
                self._header, rows, self._keep = stack.enter_context(opened)
            identity = fingerprint(self.objective) if journal else ""
            self._dispatcher = stack.enter_context(dispatching(self.call, workers, timeout, skips))
            if journal:
                self._check_objective(journal, identity, rows)
                # An objective may change its own state, as by counting its calls.
                stack.callback(lambda: self._accept(fingerprint(self.objective)))
            if progress:
                # Importing rich would add 40 ms to every program that calls minimize.
                from pcmpi.evaluations.progress import showing

                stack.enter_context(showing(tally))
            try:
                result = self._resume(rows)
                if tally.has_only_failures:
                    raise tally.failure()
                self._header.ended = True
            except ObjectiveError:
                self._header.abandoned = tally.has_only_failures
                raise
        result.update(nfev=tally.count, failures=tally.failures)
        return result

    def _resume(self, rows: list[Row]) -> OptimizeResult:
        header, tally = self._header, self.tally
        is_timed = tally.seconds < math.inf
        seed = self.seed if self.is_seeded or header.seed is None else header.seed
        if header.seed is not None and not (is_timed and tally.limit == math.inf):
            earlier = [row for row in rows if row.number < header.first]
            recorded = [row for row in rows if row.number >= header.first]
            try:
                return self._search(earlier, recorded, seed, header.first)
            except DivergedError:
                pass
        if is_timed and not self.recipe.describes_generations:
            # The search cannot be planned before it is known how long an evaluation takes.
            trial = self._begin(rows, seed, most=tally.latest.maxlen)
            if tally.progress >= 1:
                return trial
            rows = [*rows, *tally.latest]
        return self._begin(rows, seed)

    def _begin(self, earlier: list[Row], seed: int, most: int | None = None) -> OptimizeResult:
        header = self._header
        header.first, header.seed = max((row.number + 1 for row in earlier), default=0), seed
        self._save()
        return self._search(earlier, [], seed, header.first, most)

    def _search(
        self,
        earlier: list[Row],
        recorded: list[Row],
        seed: int,
        first_number: int,
        most: int | None = None,
    ) -> OptimizeResult:
        """``most`` makes it a short trial, of which the user's callback hears nothing."""
        recipe, tally = self.recipe, self.tally
        tally.start_from(earlier)
        first, known = self._starting_points(earlier)
        if known:
            recipe = replace(recipe, init=None, popsize=None)
        stream = Stream(
            self._dispatcher,
            tally,
            recipe.variables.natural,
            recipe.vectorized,
            first_number,
            recorded,
            known,
            self._keep,
            most or math.inf,
        )
        left = most or tally.left
        if not recipe.describes_generations:
            left = min(left, tally.affordable())
        limit = max(int(max(left, 0)) + len(known), 4) if left < math.inf else None
        judge = Judge((SumOfSquares if self.residuals else CountedFunction)(stream, False))
        run = recipe.start(
            judge, derive(seed, first_number) if first_number else seed, limit, first, stream
        )
        run.earlier = len(earlier) - len(known)
        try:
            reporting = (None, False) if most else (self.callback, self.disp)
            result = run.complete(*reporting, pace=None if most else lambda: self._pace(run))
        except ExhaustedError:
            result = run.cut_short(SPENT if tally.left <= 0 else OUT_OF_TIME)
        if stream.is_replaying:
            raise DivergedError
        if result.message == SPENT and run.is_paced and tally.left > 0:
            result.message = OUT_OF_TIME
        return result

    def _pace(self, run: Run) -> None:
        tally = self.tally
        affordable = tally.affordable()
        run.is_paced |= affordable < tally.left
        if run.is_paced:
            run.pace(int(min(affordable, tally.left)))

    def _starting_points(self, earlier: list[Row]) -> tuple[Floats | None, dict[bytes, Value]]:
        """The first points of a search, and the values that are known for them."""
        recipe, variables = self.recipe, self.recipe.variables
        if not (usable := _ranked(earlier)):
            return (None if earlier else self.x0), {}
        points = variables.decoded(variables.from_natural(np.array([row.x for row in usable])))
        order = np.flatnonzero(recipe.feasible(points))
        # The portfolio's searches start afresh, and take over only the best point.
        chosen = order[:1] if recipe.algorithm == "portfolio" else order[elite(len(order), _ELITE)]
        known: dict[bytes, Value] = {}
        rows = []
        for k in chosen:
            if points[k].tobytes() not in known:
                known[points[k].tobytes()] = usable[k].value
                rows.append(points[k])
        return (np.array(rows) if rows else None), known

    def _check_objective(self, journal: Journal, identity: str, rows: list[Row]) -> None:
        """An objective that looks different may only have been mended, so it gets two tries."""
        if identity not in self._header.objectives and not journal.same_objective:
            usable = _ranked(rows)
            for row in {k: usable[k] for k in (len(usable) // 2, 0) if usable}.values():
                point = self.recipe.variables.from_natural(np.array([row.x]))
                self._dispatcher.start([Job([-1], point)], lambda outcome: None)
                outcome = self._dispatcher.next(None)
                values = outcome.values if outcome else None
                cost = row._replace(value=None if values is None else values[0]).cost
                if not math.isclose(cost, row.cost, rel_tol=_SAME_VALUE):
                    found = f"gives {cost:.10g}" if cost < math.inf else "fails"
                    raise InputError(
                        f"the journal {journal.path} is of another objective: this one {found} "
                        f"where evaluation {row.number} gave {row.cost:.10g}; give it a new "
                        "journal, or if it is only noisy, say that it is the same objective"
                    )
        self._accept(identity)

    def _accept(self, identity: str) -> None:
        if identity not in self._header.objectives:
            self._header.objectives.append(identity)
        self._save()

    def _save(self) -> None:
        if self._journal:
            self._header.budget = int(self.tally.limit) if self.tally.limit < math.inf else None
            self._header.write(self._journal.path)


def _ranked(rows: list[Row]) -> list[Row]:
    """Those with a finite cost, from the best down."""
    return sorted((row for row in rows if row.cost < math.inf), key=lambda row: row.cost)
