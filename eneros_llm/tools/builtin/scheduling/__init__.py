"""Tools that plan over time: forecasts, dispatch, commitment, reserve and bids."""
