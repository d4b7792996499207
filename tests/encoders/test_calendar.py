import random
from datetime import UTC, datetime, timedelta

import numpy as np

from alerts.times import spell
from encoders.calendar import NO_TIME, milliseconds, spelt_times
from encoders.text import Text

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def test_every_day_of_four_centuries_is_spelt_and_read_as_python_does():
    draw = random.Random(0)
    moments = [day * 86_400 * 10**6 + draw.randrange(86_400 * 10**6) for day in range(146_100)]
    expected = Text.of_strings([spell(EPOCH + timedelta(microseconds=each)) for each in moments])
    assert spelt_times(np.array(moments))[0].tobytes() == expected.data.tobytes()
    assert milliseconds(*expected).tolist() == [each // 1000 for each in moments]


def test_a_time_may_be_early_or_missing():
    times = Text.of_strings(["1969-12-31T23:59:59.250Z", ""])
    assert milliseconds(*times).tolist() == [-750, NO_TIME]
