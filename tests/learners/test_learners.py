import numpy as np
import pytest
import torch

from pcmpi.core.registry import resolve
from pcmpi.learners.off_policy.actor_critic import ActorCritic, Minibatch
from pcmpi.learners.protocol import Context
from pcmpi.processes.workers import Workers
from tests.learners import toy

SEEING = {"state": toy.STATE, "interval": 1}
OFF_POLICY = SEEING | {
    "hidden": (32, 32),
    "reward": "tests.learners.toy:step_reward",
    "discount": 0.5,
    "return_steps": 1,
    "random_episodes": 64,
    "batch_size": 64,
    "updates": 150,
}
UNWHITENED = {
    "whiten": False,
    "feedback": 2,
    "rate": {"low": 0.1, "high": 0.1},
    "noise": {"low": 0.18, "high": 0.18},
}
SMALL = {
    "td3": OFF_POLICY | {"updates": 6, "rounds": 1},
    "natural_td3": SEEING | {"rounds": 3, "pairs": 3, "updates": 4, "buffer_rounds": 2},
    "es": SEEING | {"generations": 2, "pairs": 3, "anchor": 0.5},
    "amfea": SEEING | {"generations": 2, "population": 3, "shapes": ((4,), (3, 5))},
    "aml": SEEING | {"generations": 2, "population": 3, "least_success": 0, "least_affinity": 0.1},
    "shade_ils": SEEING | {"evaluations": 24, "population": 4, "hidden": (2,)},
}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no GPU")


def build(name, tasks, start=None, **values):
    settings = resolve("learner", name)(**values)
    learner = settings.build(Context(tasks, seed=1, start=start))
    learner.hyperparameters = {key: limits.high for key, limits in settings.space.items()}
    return learner


@pytest.mark.parametrize(
    ("name", "values", "epochs"),
    [
        ("td3", OFF_POLICY, 5),
        pytest.param("td3", OFF_POLICY | {"device": "cuda"}, 5, marks=needs_gpu),
        ("natural_td3", SEEING | {"actor_rate": {"low": 0.1, "high": 0.1}}, 3),
        ("apex", OFF_POLICY, 5),
        ("es", SEEING | {"generations": 40}, 8),
        ("es", SEEING | {"generations": 40} | UNWHITENED, 8),
        ("amfea", SEEING | {"generations": 20, "population": 20, "runs": 6, "copies": 2}, 3),
        ("shade_ils", SEEING | {"hidden": (4,), "evaluations": 200, "runs": 8}, 3),
    ],
)
def test_learners_solve_the_toy_task(workers, name, values, epochs):
    task = toy.task(workers)
    learner = build(name, [task], **values)
    for number in range(epochs):
        policy = learner.epoch(number).policies[0]
    learner.close()
    # Always answering 0 gives 0.21.
    assert toy.mean_squared_error(task, policy) < 0.01


@pytest.mark.parametrize("name", SMALL)
def test_a_learner_resumes_exactly_from_its_arrays_on_any_number_of_workers(workers, name):
    def arrays(learner):
        return learner.state() | learner.experience()

    original = build(name, [toy.task(workers), toy.task(workers, 1)], **SMALL[name])
    original.epoch(0)
    with Workers(1) as one:
        resumed = build(name, [toy.task(one), toy.task(one, 1)], **SMALL[name])
        for key, array in arrays(resumed).items():
            array[...] = arrays(original)[key]
        for number in (1, 2):
            ours, theirs = resumed.epoch(number), original.epoch(number)
            for a, b in zip(ours.policies, theirs.policies, strict=True):
                np.testing.assert_array_equal(a.weights, b.weights)
        np.testing.assert_array_equal(resumed.trial(3), original.trial(3))
        resumed.close()
    original.close()


def as_module(networks, member, target=False):
    layers = []
    for matrix, bias in networks.target if target else networks.layers:
        linear = torch.nn.Linear(*matrix.shape[1:])
        linear.weight.data, linear.bias.data = matrix[member].T.clone(), bias[member, 0].clone()
        layers += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


def test_the_update_is_td3_as_autograd_and_adam_compute_it():
    torch.manual_seed(0)
    agent = ActorCritic((5, 16, 16, 2), 7, 2, 2, (0.9, 0.999, 1e-7), np.random.default_rng(0))
    values = {"actor_rate": 1e-2, "critic_rate": 3e-3, "tau": 0.2, "l2": 0.05}
    places = [(agent.actor, 0), (agent.critics, 0), (agent.critics, 1)]
    actor, *critics = online = [as_module(*place) for place in places]
    targets = [as_module(*place, target=True) for place in places]

    def adam(modules, rate):
        kinds = [[p for m in modules for p in m.parameters() if p.ndim == n] for n in (1, 2)]
        groups = [{"params": kinds[0]}, {"params": kinds[1], "weight_decay": values["l2"]}]
        return torch.optim.Adam(groups, rate, eps=1e-7)

    actor_adam, critic_adam = (
        adam([actor], values["actor_rate"]),
        adam(critics, values["critic_rate"]),
    )
    for step in range(1, 7):
        now, later, noise = torch.randn(32, 7), torch.randn(32, 7), torch.randn(32, 2)
        returns, discounts = torch.randn(32, 1), torch.rand(32, 1)
        agent.update(
            Minibatch(now.clone(), later.clone(), returns, discounts, noise), values, period=2
        )

        with torch.no_grad():
            later[:, 5:] = (targets[0](later[:, :5]).tanh() + noise).clamp(-1, 1)
            wanted = returns + discounts * torch.minimum(targets[1](later), targets[2](later))
        critic_adam.zero_grad()
        sum(((critic(now) - wanted) ** 2).mean() for critic in critics).backward()
        critic_adam.step()
        if step % 2 == 0:
            actor_adam.zero_grad()
            (-critics[0](torch.hstack([now[:, :5], actor(now[:, :5]).tanh()])).mean()).backward()
            actor_adam.step()
            for module, target in zip(online, targets, strict=True):
                for weight, follower in zip(module.parameters(), target.parameters(), strict=True):
                    follower.data.lerp_(weight.data, values["tau"])

    for is_target, modules in ((False, online), (True, targets)):
        for place, module in zip(places, modules, strict=True):
            torch.testing.assert_close(
                as_module(*place, is_target).state_dict(), module.state_dict(), atol=1e-4, rtol=0
            )


def test_returns_look_ahead_and_stop_at_the_end_of_an_episode(workers):
    learner = build("td3", [toy.task(workers)], **OFF_POLICY | {"return_steps": 2})
    learner.buffer["task"][0], learner.buffer["leaders"][0] = (
        1,
        100 - np.cumsum([0, 5, 6, 8, 12, 20]),
    )
    learner.buffer["steps"][0, :, 0] = range(6)
    learner.prepare_returns(np.array([0]))
    (batch,) = learner.batches(np.arange(5)[None])
    assert batch.returns.ravel().tolist() == [2, 4, 8, 16, 16]
    assert batch.discounts.ravel().tolist() == [0.25, 0.25, 0.25, 0, 0]
    assert batch.later[:, 0].tolist() == [2, 3, 4, 5, 5]
    learner.close()


def test_target_periods_are_evenly_spaced_over_the_ranks(workers):
    settings = resolve("learner", "td3")(
        **OFF_POLICY | {"target_period": (100, 5000), "updates": 32}
    )
    learners = [settings.build(Context([toy.task(workers)], 1, rank, 3)) for rank in range(3)]
    assert [learner.target_period for learner in learners] == [10, 255, 500]
    for learner in learners:
        learner.close()


def test_apex_keeps_a_shard_for_each_worker_and_prioritises_by_error(workers):
    learner = build(
        "apex", [toy.task(workers)], **OFF_POLICY | {"buffer_episodes": 400, "episodes": 32}
    )
    learner.epoch(0)
    assert all(learner.buffer["task"][shard].any() for shard in learner.shards)
    played = learner.buffer["task"] > 0
    assert played.sum() == 64
    assert learner.priorities[played].std() > 0
    assert not learner.priorities[~played].any()
    learner.close()
