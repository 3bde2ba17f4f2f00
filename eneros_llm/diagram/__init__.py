"""The grid as a picture: where things are drawn, what state they are in, and the HTML report."""
