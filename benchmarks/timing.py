"""The least time that some work takes."""

import resource
import time


def best(work, rounds=5, clock=time.process_time):
    times = []
    for _ in range(rounds):
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def children_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
