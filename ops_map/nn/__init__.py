"""What a network's layers and losses compute."""
