"""The Lambda entry points. Each has `handle(rt, event, context)`, and `handler`, which supplies the runtime."""
