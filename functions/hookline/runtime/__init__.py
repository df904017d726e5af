"""What a step is given to work with."""
