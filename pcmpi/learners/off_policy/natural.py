"""TD3 for results that are mostly luck: a structured actor, moved by natural gradients.

A plain actor under Adam moves at full speed wherever the critics have fitted noise. This one is
linear in its genes, and its steps shrink with the gradient. docs/learners.md gives the method.
"""

import numpy as np
import torch

from pcmpi.core.arrays import Array, Floats, Ints, Singles
from pcmpi.learners.blueprint import starting_actions
from pcmpi.learners.off_policy.networks import Networks, flushed_denormals, forward, input_slope
from pcmpi.learners.off_policy.rounds import ACTION_UNIT, Rounds
from pcmpi.learners.off_policy.settings import ADAM, NaturalTD3Settings
from pcmpi.learners.protocol import Context, Epoch, Learner, NamedArrays
from pcmpi.tasks.outcomes import Scores

_POLICY_DELAY = 2
_FURTHEST = 3.0
"""The critics are asked about no action that lies more units than this from the one played."""
_WHITENING_SAMPLES = 1000


class NaturalTD3(Learner):
    """Each rank has its own actor and twin critics, and learns from the episodes of all ranks.

    The critics see an action as its distance from the noise-free one that was played. Otherwise
    they would credit every change of the actor with the gains that came at the same time.
    """

    def __init__(self, settings: NaturalTD3Settings, context: Context) -> None:
        self.settings, self.context = settings, context
        task, rng = context.tasks[0], context.rng("weights")
        self._blueprint = settings.blueprint(task)
        first = self._blueprint.first_genes(settings.human_share * starting_actions(task), rng)
        self._genes = np.tile(first, (2, 1))
        """The actor, and its running average."""
        self.rounds, self._is_prepared = Rounds(settings, context, self._blueprint), False
        torch.set_num_threads(1)
        self._critics = Networks((self.rounds.inputs.shape[2], *settings.hidden, 1), 2, rng, "cpu")
        # The critics move the actor only once they have learned something about actions.
        for layers in (self._critics.layers, self._critics.target):
            layers[0][0][:, self.rounds.actions] = 0

    def state(self) -> NamedArrays:
        return {"genes": self._genes, "critics": self._critics.memory.numpy()}

    def experience(self) -> NamedArrays:
        return self.rounds.episodes()

    def trial(self, number: int) -> Scores:
        # The average would hide for a long time what a rate that is too high does to the actor.
        actor = self._blueprint.policies(self._genes[:1])
        return self.context.trial(actor, number, self.settings.trial_runs)

    def close(self) -> None:
        self.rounds.close()

    def epoch(self, number: int) -> Epoch:
        count, stopwatch = self.settings.rounds, self.context.stopwatch
        if not self._is_prepared:  # The episodes may have come from a checkpoint.
            for turn in range(number * count)[-self.settings.buffer_rounds :]:
                self.rounds.prepare(turn)
            self._is_prepared = True
        for turn in range(number * count, (number + 1) * count):
            with stopwatch("collect"):
                self.rounds.play(turn, self._genes[0], self.hyperparameters["noise"])
            with stopwatch("learn"), flushed_denormals():
                self.rounds.prepare(turn)
                self._learn(turn)
        return Epoch([self._blueprint.policies(self._genes[1:])])

    def _learn(self, turn: int) -> None:
        """A round's updates of the critics, and then one step of the actor."""
        blueprint, values, (actor, average) = self._blueprint, self.hyperparameters, self._genes
        rng, played = self.context.rng("updates", turn), np.flatnonzero(self.rounds.played)
        # This comes first, while the round is still new to the critics.
        gradient = self._missed_gradient(self.rounds.slots(turn))
        gradient += self._fit_critics(played, turn * self.settings.updates, rng)
        sample = _rows(self.rounds.buffer["features"])[rng.choice(played, _WHITENING_SAMPLES)]
        whitening = blueprint.whitening(actor, sample)
        whitening[:, blueprint.knots :] *= values["feedback"]
        actor += (
            values["actor_rate"] * (whitening @ whitening.T @ gradient * blueprint.gains).ravel()
        )
        average += 6 / (turn + 6) * (actor - average)

    def _missed_gradient(self, slots: slice) -> Floats:
        """What the critics' errors add: the likelihood-ratio term of Q-Prop (Gu et al., 2017).

        Without it, the slow learning of the critics would bias the gradient.
        """
        rounds = self.rounds
        inputs, noise = rounds.inputs[slots].copy(), rounds.buffer["noise"][slots]
        expected = self._values(inputs)
        inputs[..., rounds.actions] = 0
        noise_free, played = self._values(inputs), rounds.played[slots]
        returns, trust = rounds.rewards[slots].copy(), self.hyperparameters["bootstrap"] * played
        for step in range(returns.shape[1] - 1, 0, -1):
            later = returns[:, step]
            returns[:, step - 1] = later + trust[:, step] * (noise_free[:, step] - later)
        errors = played * (returns - expected)
        slopes = errors[..., None] * noise / np.mean(noise**2, axis=(0, 1)).clip(1e-12)
        return _rows(rounds.signals[slots]).T @ _rows(slopes) / len(noise)

    def _values(self, inputs: Singles) -> Singles:
        values = forward(self._critics.target, torch.from_numpy(_rows(inputs)))[-1]
        return values.mean(0).numpy().reshape(inputs.shape[:2])

    def _fit_critics(self, played: Ints, done: int, rng: np.random.Generator) -> Floats:
        """Gives the critics' gradient of the return, averaged over these updates."""
        settings, values, rounds = self.settings, self.hyperparameters, self.rounds
        critics, inputs = self._critics, torch.from_numpy(_rows(rounds.inputs))
        distances = self._blueprint.logits(self._genes[0], rounds.signals) - rounds.behaviour
        actions = _rows((distances / ACTION_UNIT).clip(-_FURTHEST, _FURTHEST))
        steps = rng.choice(played, (settings.updates, settings.batch_size))
        episodes, stages = np.divmod(steps, settings.stages)
        goes_on = stages + 1 < rounds.buffer["steps"][episodes]
        draws = rng.standard_normal((*steps.shape, actions.shape[1]), np.float32).clip(-2, 2)
        columns = (
            steps,
            steps + goes_on,
            actions[steps],
            actions[steps + goes_on] + draws * np.float32(values["target_noise"]),
            rounds.rewards.reshape(-1, 1)[steps],
            goes_on[..., None] * np.float32(values["bootstrap"]),
        )
        batches, slopes = zip(*map(torch.from_numpy, columns), strict=True), []
        for update, (here, after, action, next_action, reward, trust) in enumerate(batches, 1):
            now, later = inputs.index_select(0, here), inputs.index_select(0, after)
            later[:, rounds.actions] = next_action
            critics.regress(now, reward.lerp(forward(critics.target, later)[-1].amin(0), trust))
            critics.descend(done + update, values["critic_rate"], values["l2"], ADAM)
            if update % _POLICY_DELAY == 0:
                critics.follow(values["tau"])
                now[:, rounds.actions] = action
                signals = forward(critics.layers, now)
                slope = input_slope(critics.layers, signals, signals[-1].fill_(1), rounds.actions)
                slopes.append(slope.mean(0))
        sampled = _rows(rounds.signals)[steps[_POLICY_DELAY - 1 :: _POLICY_DELAY].ravel()]
        steps_per_episode = len(played) / np.count_nonzero(rounds.buffer["steps"])
        mean = sampled.T @ torch.cat(slopes).numpy() / len(sampled)
        return steps_per_episode / ACTION_UNIT * mean


def _rows(steps: Array) -> Array:
    """(episode, stage, column) as one row for each step."""
    return steps.reshape(-1, steps.shape[-1])
