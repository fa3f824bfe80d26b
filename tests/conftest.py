import gc

from hypothesis import settings

from cellfed_client.flower_environment import keep_flower_offline

keep_flower_offline()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Some of Flower's strategies collect garbage for every reply, which is slow with torch loaded.
    gc.freeze()
