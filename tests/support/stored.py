import zlib


def stored_text(world):
    """All that the table and the bucket hold, with the payloads readable."""
    items = [
        item | {"payload": zlib.decompress(item["payload"])} if "payload" in item else item for item in world.items()
    ]
    return repr([items, list(world.rt.rejected.each(None))])
