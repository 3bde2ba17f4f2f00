"""The mathematical programme that dispatch, commitment and bids share, and its solution."""
