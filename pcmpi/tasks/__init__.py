"""What controllers are trained and tested on: a search on a problem, or an RL environment."""
