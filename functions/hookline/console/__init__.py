"""What the commands and the local stack share: output to a terminal, and a receiver on loopback."""
