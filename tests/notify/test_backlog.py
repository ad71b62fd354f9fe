from monitor.alerts.notify.backlog import MOST_ALERTS, Backlog, Entry
from tests.notify.changes import change


def drained(backlog):
    numbers = []
    while upcoming := backlog.next():
        assert backlog.delivered(upcoming[1])
        numbers.append(upcoming[1].number)
    return numbers


def test_retries_back_off_up_to_a_minute():
    backlog, now, waits = Backlog(), 0, []
    backlog.add(entry := Entry(1, change()))
    for _ in range(8):
        backlog.failed(entry, now)
        waits.append(backlog.next()[0] - now)
        now += waits[-1]
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]


def test_an_alert_that_is_refused_holds_up_only_its_own_resolution():
    backlog = Backlog()
    backlog.add(refused := Entry(1, change()))
    for _ in range(10):
        backlog.failed(refused, 100)
    backlog.add(Entry(2, change("resolved")))
    backlog.add(other := Entry(3, change(segment="us")))
    assert backlog.next() == (101, other)
    assert drained(backlog) == [3, 1, 2]


def test_of_an_alert_that_flaps_the_first_and_the_last_are_told():
    backlog = Backlog()
    states = ["firing", "resolved"] * 50
    dropped = [n for at, state in enumerate(states) for n in backlog.add(Entry(at, change(state)))]
    assert dropped == list(range(1, 97))
    assert drained(backlog) == [0, 97, 98, 99]


def test_a_full_backlog_drops_the_oldest_even_while_it_is_being_sent():
    backlog = Backlog()
    backlog.add(oldest := Entry(0, change()))
    others = (Entry(number, change(segment=str(number))) for number in range(1, MOST_ALERTS + 1))
    assert [number for entry in others for number in backlog.add(entry)] == [0]
    assert backlog.add(Entry(-1, change("resolved"))) == [1]
    assert not backlog.delivered(oldest)
    assert len(backlog) == MOST_ALERTS
