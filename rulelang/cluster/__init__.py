"""`eval`, `score` and `crossval` on the workers of a Dask scheduler.

Dask is imported only once a `Cluster` is entered.
"""

from rulelang.cluster.cluster import Cluster

__all__ = ["Cluster"]
