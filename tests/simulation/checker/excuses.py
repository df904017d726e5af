"""The cases in which the checker lets a promise go, and how often it does. An excuse that is common hides faults."""

from collections import Counter
from typing import NamedTuple


class Excuse(NamedTuple):
    meaning: str
    most: float
    """The greatest share of the cases judged that it may cover. It leaves room for chance among CI's few seeds."""


EXCUSES = {
    "disconnected_meanwhile": Excuse("An event may be unrecorded: the feed was cut off while it was being taken", 0.13),
    "changed_meanwhile": Excuse("An event may be unrecorded: staff changed the feed while it was being taken", 0.05),
    "erased_meanwhile": Excuse("An event may be unrecorded: staff erased what it is about while it waited", 0.12),
    "passed_over": Excuse("Events may be out of order: one try ignored what another recorded", 0.13),
    "set_aside": Excuse("Events may be out of order: the earlier was rejected or dead-lettered, and came back", 0.1),
    "own_audience": Excuse("A new endpoint may get an old event's repeat: it is in that audience itself", 0.12),
    "removed_by_staff": Excuse("A bad event may not be kept: staff erased it, or deleted its integration", 0.45),
    "repair_cut_off": Excuse("A log may end on an old state: the newer one is from before a disconnection", 0.04),
    "repair_barred": Excuse("A log may end on an old state: the partner no longer gets the newer one", 0.01),
    "repair_erased": Excuse("A log may end on an old state: that or the newer one was erased", 0.04),
    "repair_expired": Excuse(
        "A log may end on an old state: the newer one and its dates were past the retention", 0.001
    ),
    "state_given_up": Excuse("A partner may lack a state: a disconnection, a deletion or an erasure gave it up", 0.27),
    "state_barred": Excuse("A partner may lack a state: it died, and they no longer get such events", 0.01),
    "state_expired": Excuse("A partner may lack a state: it died, and expired before staff redelivered it", 0.04),
    "would_overtake": Excuse("A replay may leave an event out: a later one about its resource could not follow", 0.2),
    "narrowed_meanwhile": Excuse(
        "A replay may leave an event out: the partner's types or filter changed during it", 0.08
    ),
    "later_expired": Excuse("A copy may overtake: the feed keeps no order, and the later event has expired", 0.03),
    "interrupted": Excuse("A copy may overtake: its replay was never finished", 0.25),
    "erasure_unfinished": Excuse(
        "A copy may overtake: an erasure of the later event was under way, or was broken off", 0.15
    ),
    "ping_without_token": Excuse(
        "A check may not have arrived: the token endpoint failed, which lets the feed go on", 0.11
    ),
    "sent_on": Excuse("A mistake may cost more events: staff resumed the feed, or changed it again", 0.4),
    "lost_outcome": Excuse("An answer may be forgotten: its sender died, or lost the table twice", 0.12),
    "unheard": Excuse("An answer may not count: its sender failed later, or the URL changed under it", 0.25),
    "wait_ended": Excuse("A retry may be early: staff or a ping ended the wait", 0.33),
    "old_settings": Excuse("A request may follow the settings before: it was claimed as they changed", 0.02),
    "ended_in_flight": Excuse(
        "A cursor or a replay may pass an event: it was superseded or cancelled until its answer came", 0.03
    ),
    "swept": Excuse("A feed may need the sweeper: a sender failed after its wake-up's twin was acknowledged", 0.16),
}


class Tally(Counter):
    """For each excuse: the cases that were `judged`, those that it `covered`, and those that `needed` it."""

    def stands(self, broken, **grounds):
        """Whether a promise is `broken` with no excuse. Each keyword names an excuse, and says whether it applies."""
        for name, applies in grounds.items():
            assert name in EXCUSES
            self[name, "judged"] += 1
            self[name, "covered"] += bool(applies)
            self[name, "needed"] += bool(applies and broken)
        return bool(broken) and not any(grounds.values())

    def share(self, name):
        return self[name, "covered"] / max(self[name, "judged"], 1)

    def common(self):
        return [name for name, excuse in EXCUSES.items() if self.share(name) > excuse.most]

    def lines(self):
        yield f"{'judged':>10} {'covered':>8} {'share':>6} {'limit':>6} {'needed':>7}  excuse"
        for name, excuse in EXCUSES.items():
            judged, covered, needed = (self[name, each] for each in ("judged", "covered", "needed"))
            shares = f"{self.share(name):6.1%} {excuse.most:6.1%}"
            yield f"{judged:10,} {covered:8,} {shares} {needed:7,}  {name}. {excuse.meaning}"
