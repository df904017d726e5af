"""Synthesised stacks, from the cache that `hookline dev` keeps."""

from hookline.local.synth import synthesis


def assembly(context):
    with synthesis(context) as finish:
        return finish()
