from datetime import UTC, date, datetime

import numpy as np
import pytest

from streamtfidf.records.timestamps import milliseconds

MOMENT = 1_633_022_400_000  # 2021-09-30 17:20 UTC


@pytest.mark.parametrize(
    "value",
    [
        *["2021-09-30T17:20:00Z", "2021-09-30T19:20:00.000+0200", "2021-09-30 17:20", " 2021-09-30t17:20:00z "],
        *["2021-09-30 17:20:00 UTC", "2021-09-30 10:20:00 -0700", "2021/09/30 17:20", "20210930T172000Z"],
        *["Thu, 30 Sep 2021 17:20:00 +0000", "30 Sep 2021 13:20 EDT", "Thu, 30 Sep 2021 17:20:00 GMT"],
        *["30/Sep/21 17:20", "30/Sep/21 5:20 PM", "September 30, 2021 at 5:20pm", "30.09.2021 17:20"],
        *["9/30/2021 17:20", "30/09/2021 17:20", "Thu Sep 30 2021 19:20:00 GMT+0200 (CEST)", "20210930172000"],
        *[MOMENT // 1000, MOMENT, MOMENT * 1000, MOMENT * 10**6, MOMENT / 1000, str(MOMENT), "1633022400.0"],
        *["9/30/21 17:20", "Thu Sep 30 19:20:00 +0200 2021", np.datetime64("2021-09-30T17:20:00.000000000")],
        {"$date": {"$numberLong": str(MOMENT)}},
        *[{"$date": MOMENT}, datetime(2021, 9, 30, 17, 20), datetime(2021, 9, 30, 17, 20, tzinfo=UTC)],
    ],
)
def test_spellings_of_one_moment(value):
    assert milliseconds(value) == MOMENT


def test_midnight_and_fractions():
    assert milliseconds("02/Jan/70 12:00 AM") == milliseconds(date(1970, 1, 2)) == 86_400_000
    assert milliseconds("1970-01-01T00:00:01.234567891Z") == milliseconds(1.234) == 1234


@pytest.mark.parametrize("value", [None, "", " ", float("nan")])
def test_blanks(value):
    assert milliseconds(value) is None


@pytest.mark.parametrize(
    "value",
    ["soon", "2021-02-30", "2021", "44469.72", "1.63E+12", "30 Sep 2021 17:20 IST", True, [], 10**400, float("inf")],
)
def test_unreadable(value):
    with pytest.raises(ValueError, match=r"^is "):
        milliseconds(value)


@pytest.mark.parametrize("value", [-9e10, "-90000000000.5", np.float32(-9e10), np.int64(-(9 * 10**10))])
def test_a_number_of_any_type_is_checked_for_its_range(value):
    with pytest.raises(ValueError, match="outside the years"):
        milliseconds(value)


def test_day_and_month_are_never_guessed():
    with pytest.raises(ValueError, match="day/month or month/day"):
        milliseconds("01/02/2024")
