"""The way to a partner: which addresses may be dialled, and one request within one deadline."""
