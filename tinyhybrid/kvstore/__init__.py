"""Adding up arrays over devices and processes, by key: `mx.kv.create("local")`."""

from ._store import KVStore, create

__all__ = ["KVStore", "create"]
