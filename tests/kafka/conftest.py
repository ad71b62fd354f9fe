import pytest

from tests.kafka.broker import Broker


@pytest.fixture
def broker():
    broker = Broker()
    yield broker
    broker.assert_nothing_dropped()
    broker.close()


@pytest.fixture
def mock():
    """For tests that stop the broker, or that want it to drop messages."""
    broker = Broker(address=None)
    yield broker
    broker.close()
