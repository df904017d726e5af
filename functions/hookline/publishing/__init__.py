"""An event's way in: reading it, recording it, fanning it out, or keeping it as rejected."""
