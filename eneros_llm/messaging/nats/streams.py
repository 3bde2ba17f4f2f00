"""A site's streams, each stamped with the format of what it holds."""

from typing import Any

from nats.js.api import StreamConfig
from nats.js.errors import NotFoundError

from eneros_llm.i18n import Text
from eneros_llm.ledger import too_new_error
from eneros_llm.messaging.nats.link import Connection

BUS_FORMAT = 1


async def make_stream(link: Connection, kind: str, **config: Any) -> None:
    """Makes or updates the stream of the subjects under `kind`."""
    name = link.stream(kind)
    config |= {"name": name, "subjects": [link.subject(kind, ">")]}
    config |= {"num_replicas": link.settings.replicas, "description": f"format {BUS_FORMAT}"}
    try:
        found = (await link.js.stream_info(name)).config
    except NotFoundError:
        await link.js.add_stream(StreamConfig(**config))
        return
    if (version := int((found.description or "0").rpartition(" ")[2])) > BUS_FORMAT:
        raise too_new_error(Text("The stream {name}", name=name), version, BUS_FORMAT)
    if any(getattr(found, key) != value for key, value in config.items()):
        await link.js.update_stream(StreamConfig(**config))
