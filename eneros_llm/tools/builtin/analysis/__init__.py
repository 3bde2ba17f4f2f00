"""Tools that study what would happen: what-ifs, outages, faults and short circuits."""
