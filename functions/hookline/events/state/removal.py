"""Removes entries from a topic for good, with the subjects' pointers and the head once those lead to nothing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import accumulate

from hookline.model.state import index
from hookline.model.state.index import Entry
from hookline.runtime import Runtime
from hookline.store.table import MAX_WRITE_BYTES, MAX_WRITES


def remove_some(
    rt: Runtime,
    integration: str,
    topic_id: str,
    doomed: Callable[[list[Entry]], Sequence[Entry]],
    subjects: Collection[str] = (),
) -> bool:
    """Removes one transaction's worth of the entries that `doomed` picks. Returns False if there were none.

    A subject's pointer to the topic goes with the last entry that names the subject. The pointers of `subjects` go even
    if their entries were replaced long ago. The head goes last, because only the head can be found by resource.
    """
    states = rt.states
    topic = states.landed_topic(integration, topic_id)
    entries = states.entries(integration, topic) if topic else []
    picked = doomed(entries)
    writes = accumulate(1 + len(entry.subjects) for entry in picked[:MAX_WRITES])
    some = index.leading(picked, sum(total < MAX_WRITES - 1 - len(subjects) for total in writes), MAX_WRITE_BYTES)
    left = set(entries).difference(some)
    unnamed = set(subjects).union(*(entry.subjects for entry in some)).difference(*(entry.subjects for entry in left))
    drops = [states.drop_entry(integration, topic_id, entry) for entry in some]
    drops += [rt.subjects.drop_topic(integration, subject, topic_id) for subject in sorted(unnamed)]
    if topic and not left:
        rt.table.write(states.drop_topic(integration, topic), *rt.subjects.drop_head(integration, topic), *drops)
    elif topic and drops:
        rt.table.write(states.save_topic(integration, topic, replace(topic, token=rt.clock.token())), *drops)
    elif drops:
        rt.table.write(states.no_topic(integration, topic_id), *drops)
    return bool(some)
