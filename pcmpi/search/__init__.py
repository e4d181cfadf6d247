"""The one step loop, with its state features and rewards."""
