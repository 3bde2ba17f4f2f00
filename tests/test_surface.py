from surface import pinned, surface

BROKEN = """These promises are broken. Put each back: users' code, scripts and sites rely on them.
Only a release that may break them deletes their lines from tests/surface.txt."""
NEW = """These are new, and once released are kept for good. Make private what users do not need,
and pin the rest with: python tests/support/surface.py"""


def test_the_interface_is_the_one_that_is_promised():
    promised, found = pinned(), surface()
    differences = {BROKEN: promised - found, NEW: found - promised}
    told = ["\n  ".join([what, *sorted(lines)]) for what, lines in differences.items() if lines]
    assert not told, "\n\n".join(told)
