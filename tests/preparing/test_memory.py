import psutil
import pytest

from simbec.preparing import memory


@pytest.mark.parametrize(
    ("own", "file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/job", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_any_control_group_above_the_process_counts(tmp_path, monkeypatch, own, file):
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(f"{own}\n")
    (limit := tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    limit.write_text("max\n")
    memory.check_room(300_000_000, "")
    limit.write_text(f"{psutil.Process().memory_info().rss // 10}\n")
    with pytest.raises(MemoryError, match="Use less"):
        memory.check_room(300_000_000, "Use less.")
