"""Worker threads look for plug-ins at the same time."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from fastlmdp.plugins.loading import search_in


def test_threads_may_search_at_once(tmp_path, monkeypatch):
    # Python 3.11 lists its finders, then deletes the empty ones. A slow finder widens that gap.
    slow = SimpleNamespace(invalidate_caches=lambda: time.sleep(0.05))
    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as threads:
        patch.setattr(sys, "path", sys.path.copy())
        for name, finder in [("slow", slow), ("empty", None)]:
            sys.path_importer_cache[str(tmp_path / name)] = finder
        try:
            list(threads.map(search_in, [tmp_path] * 2))
        finally:
            del sys.path_importer_cache[str(tmp_path / "slow")]
        assert sys.path.count(str(tmp_path)) == 1
