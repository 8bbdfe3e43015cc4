import psutil
import pytest

from simbec.preparing import memory


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    limit.write_text("max\n")
    memory.check_room(300_000_000, "")
    limit.write_text(f"{psutil.Process().memory_info().rss // 10}\n")
    with pytest.raises(MemoryError, match="Use less"):
        memory.check_room(300_000_000, "Use less.")
