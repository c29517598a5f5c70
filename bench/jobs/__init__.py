"""What is timed, through each interface."""
