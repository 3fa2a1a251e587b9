import pytest

from tests.hosts.network import running_hosts


@pytest.fixture
def hosts():
    """Three nodes and a client, new for each test. They take a fraction of a second to make."""
    with running_hosts() as made:
        yield made
