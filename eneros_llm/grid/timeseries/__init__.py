"""Time series of load, solar, wind and prices, from CSV files and workbooks."""
