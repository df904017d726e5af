"""Realistic 1 KB payloads: a booking with ids, names, dates and prices, which compresses about as real ones do."""

import json
import random
from uuid import UUID

SIZE = 1024
_WORDS = ("garden view", "late arrival", "twin beds", "quiet floor", "breakfast", "cot", "parking", "nut allergy")


def booking(number):
    rng = random.Random(number)

    def name():
        return "".join(rng.choice("bcdfglmnprst") + rng.choice("aeiou") for _ in range(rng.randint(2, 4))).title()

    day = rng.randint(1, 20)
    data = {
        "booking_id": str(UUID(int=rng.getrandbits(128))),
        "reference": f"BK-{rng.randint(10**7, 10**8)}",
        "status": rng.choice(["confirmed", "modified"]),
        "property": {"id": rng.randint(1, 9999), "name": f"Hotel {name()}", "timezone": "Europe/Lisbon"},
        "guest": {
            "id": str(UUID(int=rng.getrandbits(128))),
            "first_name": name(),
            "last_name": name(),
            "email": f"{name().lower()}@example.com",
            "phone": f"+351{rng.randint(10**8, 10**9)}",
            "address": {"street": f"{rng.randint(1, 200)} {name()} Street", "city": name(), "country": "PT"},
        },
        "check_in": f"2027-03-{day:02}",
        "check_out": f"2027-03-{day + 5:02}",
        "nights": [
            {
                "date": f"2027-03-{day + n:02}",
                "room_type": "double",
                "rate_plan": "flexible",
                "amount": rng.randint(8000, 30000) / 100,
            }
            for n in range(5)
        ],
        "currency": "EUR",
        "notes": "",
    }
    room = SIZE - len(json.dumps(data, separators=(",", ":")))
    return data | {"notes": " ".join(rng.choices(_WORDS, k=60))[:room]}


def booking_text(number):
    return json.dumps(booking(number), separators=(",", ":"))
