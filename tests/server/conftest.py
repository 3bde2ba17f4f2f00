from contextlib import ExitStack

import pytest

from clients.serving import serving


@pytest.fixture
def serve(open_site):
    """Puts a site behind a server, which stops before the site is closed."""
    with ExitStack() as running:
        yield lambda site, **options: running.enter_context(serving(site, **options))
