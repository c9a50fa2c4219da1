"""Three days of a made-up help desk with a busy and a quiet customer, edits and deletes included."""

import random
from itertools import product

HOUR = 3_600_000
OPTIONS = {"scope": "tenant", "keep": "url,status", "stories": True}
MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b>Strike</b> &amp; more'
ARABIC_ID = "تذكرة-12"
DOSE = (
    "The clinic portal lists the night dose for the ward as {} milligrams, and the printed handover sheet that nurses "
    "sign at the end of every shift repeats that figure below the name of the patient and the bed number"
)
MONITOR = "Disk monitor on the backup host reports that the nightly archive volume is nearly full and cannot rotate"
OUTAGE = [
    "Checkout fails with a payment gateway timeout for every card",
    "Payment gateway timeout at checkout, customers cannot pay",
    "Our checkout shows gateway timeout after the payment step",
    "Cannot finish checkout: payment gateway timeout again",
    "Card payment hangs at checkout and ends in a gateway timeout",
    "Gateway timeout on the checkout payment page since noon",
    "Every checkout payment gives a timeout from the gateway",
    "Shoppers report a payment timeout from the gateway during checkout",
]
WORDS = ["".join(parts) for parts in product(("ba", "ke", "li", "mo", "nu", "ra", "so", "ti", "vu", "ze"), repeat=3)]


def ticket(id, title, text, tenant="acme", **more):
    return {"id": id, "title": title, "text": text, "tenant": tenant, "status": "open", **more}


def days(now):
    """Yields each time of ingest with the records that arrive then. A record's timestamp is that time."""
    chance = random.Random(1)
    routine = [ticket(f"t{n}", *(" ".join(chance.sample(WORDS, size)) for size in (4, 25))) for n in range(200)]
    first_day = [
        ticket("dose-1", "Night dose on the handovr sheet", DOSE.format(50), "globex", url="https://desk.example/1"),
        ticket("dose-2", "Night dose on the handover sheet", DOSE.format(15), "globex", url="javascript:alert(1)"),
        ticket(ARABIC_ID, "", "Zebra crossing lights outside the depot stay dark after sunset", "globex"),
        ticket("<i>markup</i>", MARKUP, MARKUP, "globex"),
        *routine[:100],
    ]
    second_day = [
        *routine[100:],
        *(ticket(f"disk-{n}", "Backup volume nearly full", MONITOR) for n in range(50)),
        *({**original, "id": f"{original['id']}-again"} for original in routine[:25]),
    ]
    today = [
        {**first_day[0], "title": "Night dose on the handover sheet"},
        *({"id": f"disk-{n}", "tenant": "acme", "deleted": True} for n in range(5)),
        *(ticket(f"pay-{n}", title, "") for n, title in enumerate(OUTAGE)),
    ]
    for time, records in ((now - 50 * HOUR, first_day), (now - 26 * HOUR, second_day), (now, today)):
        yield time, [{**record, "timestamp": time} for record in records]
