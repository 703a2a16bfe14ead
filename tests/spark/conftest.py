import pytest


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from spark_fleet import start_spark

    session = start_spark("local[2]", tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()
