"""The stepper and the control loop around it, with the states and rewards."""
