from actionspec.http.pool import Pool


def pool_of(total, *items):
    pool = Pool(total)
    for item in items:
        pool.put(item, owner=item[0])
    return pool


def test_the_owner_that_holds_most_loses_its_least_recently_used():
    pool = pool_of(3, "a1", "b1", "b2", "b3")
    pool.touch("b1")
    assert list(pool.evict()) == ["b2"]
    assert list(pool) == ["a1", "b3", "b1"]


def test_an_item_that_grows_keeps_its_place_and_counts_once():
    pool = pool_of(5, "a1", "a2")
    pool.put("a1", "a", 4)
    assert list(pool.evict()) == []
    pool.put("a1", "a", 5)
    assert list(pool.evict()) == ["a1"]


def test_items_in_use_are_spared_even_if_the_pool_stays_too_full():
    pool = pool_of(1, "b1", "b2", "a1")
    assert list(pool.evict(lambda item: item[0] != "b")) == ["a1"]
    assert list(pool) == ["b1", "b2"]
