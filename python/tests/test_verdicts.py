"""What the fixture makes of each use of memory. The tests share one process, leaks and all."""

import collections
import ctypes
import functools
import gc
import itertools
import json
import re

import pytest

import gpuleak


def failure(leak_check, function, **options):
    with pytest.raises(pytest.fail.Exception) as caught:
        leak_check(function, **options)
    return str(caught.value)


def test_a_lost_block_fails_with_its_stack(leak_check, leaky):
    message = failure(leak_check, leaky.lose_one, calls=40)
    assert message.startswith("1 leak in 40 calls")
    assert re.search(r"Leak of (3\d|40)00 bytes in \1 objects", message)
    assert re.search(r"lose_one .*leaky\.c:9", message)
    assert "lost:" in message
    assert "test_verdicts.py" in message and "pluggy" not in message


def test_a_rare_loss_fails(leak_check, leaky):
    numbers = itertools.count()
    message = failure(leak_check, lambda: leaky.work(next(numbers) % 20 == 10), calls=128)
    assert re.search(r"Leak of ([1-6])00 bytes in \1 objects", message)


@pytest.mark.parametrize("name", ["work", "on_worker"])
@pytest.mark.parametrize("leaks", [True, False, True, False])
def test_an_earlier_leak_from_the_same_stack_is_not_blamed(leak_check, leaky, name, leaks):
    function = functools.partial(getattr(leaky, name), leaks)
    if leaks:
        # A stale pointer can hide a few.
        [objects] = re.findall(r"Leak of \d+ bytes in (\d+) objects", failure(leak_check, function, calls=32))
        assert 20 <= int(objects) <= 32
    else:
        leak_check(function, warmup=0)


def test_small_blocks_that_are_kept_fail_with_their_holder(leak_check, leaky):
    message = failure(leak_check, leaky.keep_one)
    assert "growing:" in message
    assert "held by: global `kept`" in message


@pytest.mark.parametrize("size", [0, 1000])
def test_a_list_that_only_grows_fails(leak_check, size):
    results = []

    def remember():
        results.append(bytes(size))

    message = failure(leak_check, remember)
    assert re.search(r"@ python remember .*test_verdicts\.py", message)
    assert re.search(r"held by: .*\bresults\b.* \(list, [\d,]+ items\)", message)


def test_a_reference_too_many_to_a_small_object_fails(leak_check):
    message = failure(leak_check, lambda: ctypes.pythonapi.Py_IncRef(ctypes.py_object(object())))
    assert re.search(r"@ python <lambda> .*test_verdicts\.py", message)
    assert "held by: no Python variable" in message


def test_a_cache_of_small_objects_that_levels_off_passes(leak_check):
    recent = collections.deque(maxlen=500)
    leak_check(lambda: recent.append([object()]))


@pytest.mark.parametrize("slots", [8, 120, 1000])
def test_a_native_cache_that_levels_off_passes(leak_check, leaky, slots):
    leak_check(lambda: leaky.fill_cache(slots))


@pytest.mark.parametrize("size", [16, 128, 2048])
def test_a_python_cache_that_levels_off_passes(leak_check, size):
    load, keys = functools.lru_cache(size)(lambda key: bytes(2000)), itertools.count()
    leak_check(lambda: load(next(keys)))


def test_a_batch_that_is_flushed_passes(leak_check):
    batch = collections.deque()

    def add():
        batch.append(bytes(5000))
        if len(batch) == 50:
            batch.clear()

    leak_check(add)


def test_cycles_and_ordinary_work_pass(leak_check):
    def work():
        cycle = [bytes(5000), json.loads(json.dumps({"numbers": list(range(300))}))]
        cycle.append(cycle)

    gc.disable()
    try:
        leak_check(work)
    finally:
        gc.enable()
    assert gc.get_freeze_count() == 0


def test_warmup_is_not_judged(leak_check, leaky):
    numbers = itertools.count()
    leak_check(lambda: leaky.work(next(numbers) < 5), warmup=5, calls=20)
    assert next(numbers) == 25


def test_the_function_s_own_error_comes_through_and_spoils_no_later_check(leak_check):
    numbers = itertools.count(-30)
    with pytest.raises(ZeroDivisionError):
        leak_check(lambda: 1 / next(numbers))
    leak_check(lambda: 1 / next(numbers))


def test_misuse_is_refused(leak_check):
    with pytest.raises(TypeError, match="not its result"):
        leak_check(None)
    with pytest.raises(TypeError, match="never ran"):
        leak_check(lambda: (number for number in range(3)))
    with pytest.raises(ValueError, match="at least 16"):
        leak_check(list, calls=3)


def test_the_configuration_s_suppressions_and_budgets_apply(leaky, tmp_path):
    config = tmp_path / "gpuleak.toml"
    (tmp_path / "known.supp").write_text("leak:lose_one\n")
    config.write_text('version = 1\nsuppressions = ["known.supp"]\n')
    gpuleak.check(leaky.lose_one, calls=20, config=config)
    config.write_text('version = 1\n[check]\nbudget = { host = "3k" }\n')
    gpuleak.check(leaky.lose_one, calls=20, config=config)
    with pytest.raises(gpuleak.LeakError, match="over the budget"):
        gpuleak.check(leaky.lose_one, calls=40, config=config)
    config.write_text("version = = 1\n")
    with pytest.raises(gpuleak.InconclusiveError, match=r"gpuleak\.toml"):
        gpuleak.check(list, config=config)
