"""How Hookline's values lie in the table; docs/architecture.md lists the kinds of item.

Each store reads, and builds writes for the caller to commit together with others. Attribute names are part of the
stored format and are billed with every write, so they are spelled out here and kept short.
"""
