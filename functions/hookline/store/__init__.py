"""How Hookline's values lie in the table; the docs give the stored format.

Each store reads, and builds writes for the caller to commit together with others. Attribute names are part of the
stored format and are billed with every write, so they are spelled out here and kept short.
"""
