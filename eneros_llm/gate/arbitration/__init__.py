"""Arbitration settles which agent may move a device that several want."""
