"""A study's settings resolved to objects: for each algorithm, its problems and scenarios."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pcmpi.analysis.labels import SEEN_IN_TRAINING
from pcmpi.controllers.adaptive import are_f_and_cr
from pcmpi.core.errors import InputError
from pcmpi.core.policy import Architecture
from pcmpi.core.problem import Problem
from pcmpi.core.protocols import Parameter
from pcmpi.core.registry import resolve
from pcmpi.core.seeds import derive, digest
from pcmpi.core.settings import flattened
from pcmpi.learners.protocol import LearnerSettings, Needs
from pcmpi.problems.catalogue import expand, problem
from pcmpi.search.setup import Setup
from pcmpi.store.files import slug
from pcmpi.store.policies import StoredPolicy, policy_id, read_policy
from pcmpi.store.pool import stored_policy
from pcmpi.study.baselines import families_seen, short_names
from pcmpi.study.settings import StudySettings
from pcmpi.study.versions import Versions
from pcmpi.tasks.protocol import Task
from pcmpi.tasks.search import task_for


@dataclass(frozen=True)
class Scenario:
    """One learner's training on a set of tasks."""

    name: str
    learner: str
    settings: LearnerSettings
    tasks: list[Task]
    ranks: int
    epochs: int
    seed: int
    identity: dict[str, Any]
    """By the study's keys, everything that its policies depend on, except how long it trains."""
    start: StoredPolicy | None
    """The policy that it refines."""
    open_loop: bool = False
    """Whether it trains the baseline ``schedule``, which no selection of a policy may pick."""

    @property
    def problems(self) -> list[Problem]:
        return [task.problem for task in self.tasks]

    @property
    def families(self) -> list[str]:
        """The families of every problem that affected its policies or their ancestor."""
        inherited = self.start.training["families"] if self.start else ()
        return sorted(set(inherited).union(*(problem.family_names for problem in self.problems)))


class Split(NamedTuple):
    """Problems to learn from, and those that are held out from them."""

    training: list[Problem]
    held_out: list[Problem]


class Design:
    """One algorithm's part of a study, in one replicate.

    Attributes
    ----------
    problems
        Those that training, tuning and selection draw on.
    test_problems
        Those that only the tests see. Without any, each of ``problems`` is held out in turn.
    """

    def __init__(
        self,
        study: StudySettings,
        algorithm: str,
        versions: Versions,
        replicate: int = 0,
        variant: str = "",
    ) -> None:
        self.versions = versions
        self._architectures: dict[str, Architecture] = {}
        self.algorithm, self.replicate, self.variant = algorithm, replicate, variant
        self.study = study = study.for_algorithm(algorithm)
        self.setup = Setup(
            algorithm,
            study.options,
            study.ranges,
            study.population,
            study.iterations,
            study.evaluations or None,
            study.start_region,
            study.on_convergence,
        )
        patterns = (study.problems, study.generalists.problems, study.test_problems)
        groups = list(map(self._suitable, patterns))
        related = iter(_in_families([member for group in groups for member in group]))
        self.problems, self._extra_problems, self.test_problems = (
            list(islice(related, len(group))) for group in groups
        )
        if study.test_problems and self.problems:
            self._require_true_split()
        self.seed = derive(study.seed, replicate)
        """The seed of training, validation and tuning. Replicates share their test seeds."""

    @property
    def tested(self) -> list[Problem]:
        return self.test_problems or self.problems

    @cached_property
    def conditions(self) -> dict[str, Any]:
        """What every run depends on, besides its problem, controller and seed."""
        code = {"algorithm's code": self.versions.code("algorithm", self.algorithm, self.setup)}
        values = asdict(self.setup) | code
        del values["seconds"]
        # Stored fingerprints name this setting only where it is not the default.
        if self.setup.on_convergence == "continue":
            del values["on_convergence"]
        return _plain(values)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return task_for(self.setup, self.problems[0]).parameters

    @cached_property
    def controllers(self) -> list[str]:
        unfit = set() if are_f_and_cr(self.parameters) else {"jde", "shade"}
        unfit |= set() if task_for(self.setup, self.problems[0]).textbook else {"textbook"}
        # Where no policy can be tested on an unseen problem, the study still has a result to show.
        names = dict.fromkeys([*self.study.controllers, *["specialist"] * (not self.held_out())])
        return [name for name in names if name not in {"selected", "best", *unfit}]

    def label(self, controller: str, problem: Problem) -> str:
        """A baseline's name in this problem's results."""
        name, seen = self._baselines[controller]
        return name if seen.isdisjoint(problem.family_names) else name + SEEN_IN_TRAINING

    @cached_property
    def _baselines(self) -> dict[str, tuple[str, set[str]]]:
        names = short_names(self.controllers).items()
        return {name: (short, families_seen(name, self.algorithm)) for name, short in names}

    def held_out(self, learner: str | None = None) -> list[Problem]:
        """The problems for which a policy, of this learner or of any, can be selected unseen."""
        trained = [set(s.families) for s in self.scenarios.values() if learner in (None, s.learner)]
        own_count = self.study.validation.own_problems

        def can_select(target: Problem) -> bool:
            return any(
                family != target.family and (own_count or family not in seen)
                for seen in trained
                if seen.isdisjoint(target.family_names)
                for family in self.families
            )

        return list(filter(can_select, self.tested))

    @cached_property
    def families(self) -> dict[str, Problem]:
        """Each family's first problem."""
        families: dict[str, Problem] = {}
        for member in self.problems:
            families.setdefault(member.family, member)
        return families

    @cached_property
    def scenarios(self) -> dict[str, Scenario]:
        study, setup, trainings = self.study, self.setup, []
        if study.training.iterations:
            setup = replace(setup, iterations=study.training.iterations, evaluations=None)
        for learner in study.training.learners:
            length = (study.pbt.workers, study.training.epochs)
            trainings += [(learner, p.name, [task_for(setup, p)], *length) for p in self.problems]
        for learner in study.generalists.learners:
            for fold, problems in enumerate(self._training_folds()):
                # Another training set is another scenario, so a study can gain problems.
                label = f"fold{fold}:{digest([p.fingerprint for p in problems])[:6]}"
                tasks = [task_for(self._budgeted(setup, p, k), p) for k, p in enumerate(problems)]
                length = (study.generalists.workers, study.generalists.epochs)
                trainings.append((learner, label, tasks, *length))
        scenarios = [self._scenario(*training) for training in trainings]
        if "schedule" in study.controllers:
            model = (study.generalists.learners or study.training.learners)[0]
            scenarios += [self._scenario(*t, open_loop=True) for t in trainings if t[0] == model]
        return {scenario.name: scenario for scenario in scenarios}

    @cached_property
    def races(self) -> dict[str, Split]:
        """The tunings, each under the name of the first problem that it holds out."""
        if "tuned" not in self.controllers:
            return {}
        if self.test_problems:
            splits = [Split(self.problems, self.test_problems)]
        else:
            splits = self._folds(self.study.tuning.folds or len(self.families))
        return {split.held_out[0].name: split for split in splits if split.training}

    def architecture(self, scenario: Scenario) -> Architecture:
        """The shape of its learner's policies, as on the first problem that was asked about."""
        if scenario.learner not in self._architectures:
            first = scenario.tasks[0]
            self._architectures[scenario.learner] = scenario.settings.architecture(first)
        return self._architectures[scenario.learner]

    def needs(self, scenario: Scenario) -> Needs:
        architecture = self.architecture(scenario)
        decisions = scenario.tasks[0].setup.iterations // architecture.interval + 1
        return scenario.settings.needs(architecture, len(scenario.tasks), decisions)

    def pool_size(self, scenario: Scenario) -> int:
        """How many policies it will make, for estimates."""
        # A budget in time comes with an epoch limit that is rarely meant to be reached.
        epochs = min(scenario.epochs, 100) if self.study.training.seconds else scenario.epochs
        competitors = scenario.ranks if scenario.settings.competes else 1
        return competitors * epochs * self.needs(scenario).policies_per_epoch

    def folder(self, scenario: Scenario) -> Path:
        return Path(self.variant, "pool", slug(self.algorithm), scenario.name)

    def _suitable(self, patterns: tuple[str, ...]) -> list[Problem]:
        everything = {problem(n, overweight=self.study.overweight): n for n in expand(patterns)}
        problems = [
            self.versions.problem(name, found)
            for found, name in everything.items()
            if task_for(self.setup, found).suits_problem()
        ]
        for name, count in Counter(p.name for p in problems).items():
            if count > 1:
                raise InputError(f"two problems are named {name!r}; rename one")
        return problems

    def _require_true_split(self) -> None:
        if not self.test_problems:
            raise InputError(f"none of the test_problems suits {self.algorithm}")
        for member in self.test_problems:
            if relative := self.families.get(member.family):
                raise InputError(
                    f"the test problem {member.name} is of the same family as {relative.name}, "
                    "which is trained on; remove one of them"
                )
            if any(member.name == other.name for other in self.problems):
                raise InputError(f"two problems are named {member.name!r}; rename one")

    def _folds(self, count: int) -> list[Split]:
        """The families take turns among the folds."""
        count = min(count, len(self.families))
        fold_of = {family: place % count for place, family in enumerate(self.families)}
        return [
            Split(
                [p for p in self.problems if fold_of[p.family] != fold],
                [p for p in self.problems if fold_of[p.family] == fold],
            )
            for fold in range(count)
        ]

    def _training_folds(self) -> list[list[Problem]]:
        folds = 1 if self.test_problems else min(self.study.generalists.folds, len(self.families))
        if folds < 2:
            only = self.problems * folds + self._extra_problems
            return [only] if only else []
        return [split.training + self._extra_problems for split in self._folds(folds)]

    def _budgeted(self, setup: Setup, problem: Problem, place: int) -> Setup:
        if budgets := self.study.generalists.evaluations:
            return replace(
                setup, evaluations=budgets[place % len(budgets)] * problem.space.dimension
            )
        return setup

    def _scenario(
        self,
        learner: str,
        label: str,
        tasks: list[Task],
        ranks: int,
        epochs: int,
        open_loop: bool = False,
    ) -> Scenario:
        study, settings = self.study, self.study.learner_settings(learner)
        parts = {"learner": study.learner_type(learner)}
        if open_loop:
            learner, settings = "schedule", settings.open_loop()
        values = settings.identity()
        start = (
            self._policy_to_refine(values["start"], settings.state) if values.get("start") else None
        )
        if start:
            values["start"] = policy_id(start.controller)
        parts |= {kind: values[kind] for kind in ("state", "reward") if kind in values}
        identity = self.conditions | _plain(
            {
                "seed": study.seed,
                "iterations": tasks[0].setup.iterations,
                "evaluations": [task.setup.evaluations for task in tasks],
                "pbt": study.pbt.model_dump(exclude={"rl_workers"}) | {"workers": ranks},
                "learner": {learner: values | {"type": parts["learner"]}},
                "problems": {task.problem.name: task.problem.fingerprint for task in tasks},
            }
            | {
                f"{kind}'s code": self.versions.code(kind, name, self.setup)
                for kind, name in parts.items()
            }
        )
        name = slug(f"{learner}:{label}")
        seed = derive(self.seed, self.algorithm, name)
        return Scenario(
            name, learner, settings, tasks, ranks, epochs, seed, identity, start, open_loop
        )

    def _policy_to_refine(self, source: str, state: str) -> StoredPolicy:
        folder, _, row = source.rpartition("#")
        pooled = row.isdecimal() and Path(folder).is_dir()
        policy = stored_policy(Path(folder), int(row)) if pooled else read_policy(Path(source))
        if policy.algorithm != self.algorithm or policy.controller.architecture.experts > 1:
            raise InputError(f"{source} is not a single policy for {self.algorithm}")
        resolve("state", state)
        policy.controller.architecture.require_state(source)
        return policy


def _in_families(problems: list[Problem]) -> list[Problem]:
    """Problems that share a family's name, directly or through others, get all of its names."""
    linked: dict[str, frozenset[str]] = {}
    for member in problems:
        names = member.family_names.union(*(linked.get(n, ()) for n in member.family_names))
        linked |= dict.fromkeys(names, names)
    first: dict[frozenset[str], str] = {}
    return [
        member.changed(family=first.setdefault(names, member.family), aliases=names)
        for member in problems
        for names in [linked[member.family]]
    ]


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """Flat, and as it will be when read back from a file."""
    return json.loads(json.dumps(flattened(values), default=str))
