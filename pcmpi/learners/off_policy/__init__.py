"""TD3 and Ape-X DDPG, the learners that use a replay buffer and torch."""
