import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalledger.verify.common.parallel import in_parallel, own_threads, threaded, using_pool


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 4)


def test_tasks_run_at_the_same_time_by_default():
    together = threading.Barrier(4, timeout=30)
    assert sorted(in_parallel(lambda _: together.wait(), range(4))) == [0, 1, 2, 3]


def test_nested_maps_on_a_pool_of_one_thread_keep_their_order_and_do_not_deadlock():
    def table():
        with using_pool(pool):
            return list(in_parallel(lambda row: list(in_parallel(lambda n: row * n, range(20))), range(20)))

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(table).result(30) == [[row * n for n in range(20)] for row in range(20)]


def test_no_library_may_start_threads_inside_a_given_pool():
    with ThreadPoolExecutor(2) as pool, using_pool(pool):
        assert set(in_parallel(lambda _: own_threads(), range(20))) == {1}
    assert own_threads() == 4


def test_an_error_stops_the_map_before_many_more_tasks_are_made():
    tasks = iter(range(1000))
    with pytest.raises(ZeroDivisionError):
        threaded(lambda n: 1 / n, tasks, size=1 << 30)
    assert next(tasks) == 5
