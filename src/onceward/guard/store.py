"""What the calls of one `Guard` share: its backend, idle owners and open budgets."""

import _thread
import weakref

from onceward.guard.budgets import Budgets
from onceward.runner.owners import IdleOwners
from onceward.stores.backend import Backend


class GuardStore:
    def __init__(self, backend: Backend):
        self.backend, self.owners, self.budgets = backend, IdleOwners(backend), Budgets(backend)
        # In a thread, since the collector may run in the middle of a call to the store.
        weakref.finalize(self, _thread.start_new_thread, self.owners.release_all, ()).atexit = False

    def close(self) -> None:
        self.owners.release_all()
        self.backend.close()
