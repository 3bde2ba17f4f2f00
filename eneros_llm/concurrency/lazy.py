"""An attribute that is computed when it is first read."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    lazy = functools.cached_property
else:

    class lazy(functools.cached_property):
        """A `cached_property` with no lock. Before Python 3.12 all instances share one, so threads
        would solve their different grids one after another."""

        def __get__(self, instance, owner=None):  # noqa: ANN001, ANN204
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
