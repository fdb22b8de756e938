"""Stateful agents that count their calls. Every copy of one must return 1, 2, 3, ..."""

import abc
import collections
import dataclasses
import functools
import heapq
import itertools
import threading
import types
import typing
import weakref

import numpy as np
import pandas as pd

from regretlab.agents import Agent

COUNTERS = {}
total = 0
seen, table, array = [], {"inner": [0]}, np.zeros(3)
rows = np.zeros((2, 2))
first_row = rows[0]
ticks = iter(range(1, 9))
heap = [1, 2, 3, 4]
big = np.zeros(2**18)
long = {i: [0] for i in range(2000)}
tally = collections.defaultdict(int)
frame = pd.DataFrame({"n": [0]}, index=["start"])
box = types.SimpleNamespace(n=0)
helpers = types.ModuleType("helpers_of_stateful")
exec("n = 0\ndef tick():\n    global n\n    n += 1\n    return n\n", vars(helpers))


def register_counter(agent):
    COUNTERS[agent.__name__] = agent
    return agent


def create_closure():
    n = 0

    def increment_count(history):
        nonlocal n
        n += 1
        return n

    return increment_count


def create_two_closures():
    n = 0

    def bump():
        nonlocal n
        n += 1

    return lambda history: bump() or n


def add_to(counts):
    counts[0] += 1
    return counts[0]


def wrap_function(function):
    @functools.wraps(function)
    def call_function(*arguments):
        return function(*arguments)

    return call_function


@functools.cache
def get_cached_state():
    return [0]


@register_counter
def count_by_rebinding_a_global(history):
    global total
    total += 1
    return total


@register_counter
def count_through_globals(history):
    globals()["total"] += 1
    return total


@register_counter
def count_in_global_list(history):
    seen.append(1)
    return len(seen)


@register_counter
def count_through_an_alias(history):
    inner = table["inner"] if history is not None else None
    inner[0] += 1
    return table["inner"][0]


@register_counter
def count_through_a_loop(history):
    for inner in table.values():
        inner[0] += 1
    return sum(inner[0] for inner in table.values())


@register_counter
def count_through_a_helper(history):
    return add_to(array)


@register_counter
def count_through_a_view(history):
    first_row[0] += 1
    return rows[0, 0]


@register_counter
def count_through_a_library(history):
    return heapq.heappop(heap)


@register_counter
def count_through_out(history):
    return np.add(big, 1, out=big)[0]


@register_counter
def count_in_large_array(history):
    row = big.reshape(2, -1)[1]
    row[:2] += 1
    return row[0]


@register_counter
def count_in_large_array_through_a_helper(history):
    return add_to(big)


@register_counter
def count_in_long_table(history):
    try:
        return long["missing"]
    except KeyError:
        entry = long.get(7)
        entry[0] += 1
    return long[7][0]


@register_counter
def count_in_default_dict(history):
    tally[0] += 1
    return tally[0]


@register_counter
def count_in_namespace(history):
    box.n += 1
    return box.n


@register_counter
def count_in_data_frame(history):
    frame.loc["start", "n"] += 1
    return frame.loc["start", "n"]


@register_counter
def count_in_iterator(history):
    return next(ticks)


@register_counter
def count_in_default_argument(history, state=[0]):  # noqa: B006
    state[0] += 1
    return state[0]


@register_counter
def count_in_keyword_default(history, *, state={}):  # noqa: B006
    state["n"] = state.get("n", 0) + 1
    return state["n"]


@register_counter
def count_in_function_attribute(history):
    count_in_function_attribute.n = getattr(count_in_function_attribute, "n", 0) + 1
    return count_in_function_attribute.n


@register_counter
def count_in_another_module(history):
    return helpers.tick()


@register_counter
def count_in_module_attribute(history):
    helpers.n += 1
    return helpers.tick() / 2


@register_counter
def count_in_a_cache(history):
    get_cached_state()[0] += 1
    return get_cached_state()[0]


@register_counter
@wrap_function
def count_through_a_decorator(history):
    return add_to(array)


class Counter:
    def __init__(self):
        self.n, self.lock = 0, threading.Lock()

    def __call__(self, history):
        with self.lock:
            self.n += 1
        return self.n


@dataclasses.dataclass(slots=True)
class Slotted:
    counts: list

    def increment_count(self, history):
        return add_to(self.counts)


counter = Counter()
COUNTERS |= {
    "closure": create_closure(),
    "two_closures": create_two_closures(),
    "callable": Counter(),
    "global_object": lambda history: counter(history),
    "method": Slotted([0]).increment_count,
    "partial": functools.partial(lambda state, history: add_to(state), [0]),
    "large_partial": functools.partial(lambda history, state: add_to(state), state=big),
    "partial_closure": functools.partial(create_closure()),
}


@register_counter
class ClassList(Agent):
    calls = []  # noqa: RUF012

    def strategy(self):
        self.calls.append(1)
        return len(self.calls)


@register_counter
class Inherits(ClassList):
    def strategy(self):
        return super().strategy()


@register_counter
class ClassNumber:
    n = 0

    def strategy(self):
        ClassNumber.n += 1
        return self.n


@register_counter
class ThroughType(Agent):
    n = 0

    def strategy(self):
        type(self).n += 1
        return self.n


@register_counter
class ThroughClassMethod(Agent):
    observe = None
    n = 0

    @classmethod
    def bump(cls):
        cls.n += 1

    def strategy(self):
        self.bump()
        return self.n


@register_counter
class MethodWithGlobal(Agent):
    @property
    def increment_count(self):
        return count_in_global_list([])

    def strategy(self):
        return self.increment_count


@register_counter
class BoundMethods(Agent):
    observe = None

    def __init__(self):
        self.items = []
        self.push, self.size = self.items.append, self.measure_size

    def measure_size(self):
        return len(self.items) * count_by_rebinding_a_global([]) // total

    def strategy(self):
        self.push(1)
        return self.size()


@register_counter
class LargeTableOnSelf(Agent):
    observe = None

    def __init__(self):
        self.values = {"q": np.zeros((2**9, 2**9))}

    def get_row(self, state):
        return self.values["q"][state]

    def strategy(self):
        self.get_row(3)[0] += 1
        return self.get_row(3)[0]


@register_counter
class TakesAGlobal(Agent):
    def strategy(self):
        self.mine = table
        self.mine["inner"][0] += 1
        return self.mine["inner"][0]


@register_counter
class OwnNew(Agent):
    n = 0

    def __new__(cls):
        return super().__new__(cls)

    def strategy(self):
        OwnNew.n += 1
        return self.n


def restore_object(settings):
    settings["start"] += 1
    return Remade()


class Remade:
    settings = {"start": 0}  # noqa: RUF012

    def __reduce__(self):
        return restore_object, (self.settings,)

    def strategy(self):
        return self.settings["start"] + count_in_global_list([])


COUNTERS["own_reduce"] = Remade()


tables = {"a": [0], "b": [0]}
table_values, table_proxy = tables.values(), types.MappingProxyType(tables)
counting, cycling = itertools.count(1), itertools.cycle(range(1, 9))
chained = itertools.chain([1], range(2, 9))


@register_counter
def count_through_dict_values(history):
    for row in tables.values():
        row[0] += 1
    return tables["a"][0]


@register_counter
def count_through_stored_views(history):
    next(iter(table_values))[0] += 1
    return table_proxy["a"][0]


def iterate_rows():
    yield from tables.values()


@register_counter
def count_through_yield_from(history):
    return add_to(next(iterate_rows()))


@register_counter
def count_through_match(history):
    match tables:
        case {"a": [_] as row}:
            return add_to(row)


@register_counter
def count_through_a_class_body(history):
    class Local:
        value = add_to(array)

    return Local.value


@register_counter
def count_through_itertools(history):
    return (next(counting) + next(cycling) + next(chained)) / 3


@functools.lru_cache(maxsize=2, typed=True)
def get_cached_row(name, *, scale):
    return [0]


get_cached_row("warm", scale=1)[0] = 10


@register_counter
def count_in_a_warm_cache(history):
    return add_to(get_cached_row("warm", scale=1)) - 10


@functools.singledispatch
def dispatch_value(value):
    return 0


@dispatch_value.register
def _(value: list):
    return add_to(array)


@register_counter
def count_through_singledispatch(history):
    return dispatch_value([])


@register_counter
def count_through_vectorize(history):
    return vectorized(0).item()


vectorized = np.vectorize(lambda _: add_to(array), otypes=[float])


@register_counter
def count_through_a_late_import(history):
    import stateful

    stateful.seen.append(1)
    return len(seen)


@register_counter
def count_through_a_computed_attribute(history):
    import stateful

    return add_to(getattr(stateful, "".join(["arr", "ay"])))


@register_counter
class LongHeap(Agent):
    def __init__(self):
        self.queue = list(range(1, 1001))

    def strategy(self):
        return heapq.heappop(self.queue)


class CountingBase(Agent, abc.ABC):
    counts = [0]  # noqa: RUF012
    subclass_names = []  # noqa: RUF012

    def __init_subclass__(cls, *, tag):
        super().__init_subclass__()
        cls.subclass_names.append(tag)

    @abc.abstractmethod
    def strategy(self):
        self.counts[0] += 1


@register_counter
class ThroughSuper(CountingBase, tag="first"):
    def strategy(self):
        super().counts[0] += 1
        return self.counts[0] * len(self.subclass_names) / 2


@register_counter
class ThroughExplicitSuper(CountingBase, tag="second"):
    def strategy(self):
        super(ThroughExplicitSuper, self).strategy()  # noqa: UP008
        return CountingBase.counts[0]


@register_counter
class NewClassAttribute:
    def strategy(self):
        self.__class__.n = getattr(self, "n", 0) + 1
        return self.n


@register_counter
@dataclasses.dataclass(frozen=True)
class FrozenWithGlobal:
    step: int = 1

    def strategy(self):
        return self.step * count_by_rebinding_a_global([])


class Pair(typing.NamedTuple):
    counts: list

    def increment_count(self, history):
        return add_to(self.counts)


@register_counter
class WeakParent(Agent):
    def __init__(self):
        self.n, self.parent = 0, weakref.ref(self)

    def strategy(self):
        self.parent().n += 1
        return self.n


thread_state = threading.local()


@register_counter
def count_in_a_thread_local(history):
    thread_state.n = getattr(thread_state, "n", 0) + 1
    return thread_state.n


@register_counter
class LockInContainer:
    def __init__(self):
        self.counters = collections.deque([Counter()])
        self.table = collections.defaultdict(int, lock=threading.Lock())

    def strategy(self):
        self.table["n"] += 1
        return (self.counters[0]([]) + self.table["n"]) / 2


@register_counter
class ReadOnlyView:
    def __init__(self):
        self.counts = np.zeros(1)
        self.view = np.broadcast_to(self.counts, (2, 1))

    def strategy(self):
        self.counts += 1
        return self.view[1, 0]


COUNTERS["named_tuple"] = Pair([0]).increment_count
