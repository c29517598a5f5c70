"""Runs each model with dumping on, and packs the dumps into dumps.tar.gz.

Needs `pip install mindspore==2.7.1`. Usage: python record.py WORK_DIR
A model that already has a dump in WORK_DIR is not run again.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).parent


def record(name: str, work: Path) -> None:
    common = {
        "op_debug_mode": 0,
        "dump_mode": 0,
        "path": str(work / name),
        "net_name": "Net",
        "iteration": "all",
        "saved_data": "tensor",
        "input_output": 0,
        "kernels": [],
        "support_device": list(range(8)),
    }
    e2e = {"enable": True, "trans_flag": True}
    config = work / "config.json"
    config.write_text(json.dumps({"common_dump_settings": common, "e2e_dump_settings": e2e}))
    environment = os.environ | {"MINDSPORE_DUMP_CONFIG": str(config)}
    script = work / "models" / f"{name}.py"
    subprocess.run([sys.executable, script], cwd=work, env=environment, check=True)


def plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Drops the owner, and the copy of the config, which names this machine's folders."""
    if "/.dump_metadata" in member.name:
        return None
    mode = 0o755 if member.isdir() else 0o644
    return member.replace(mode=mode, mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


def main() -> None:
    work = Path(sys.argv[1]).resolve()
    shutil.copytree(HERE / "models", work / "models", dirs_exist_ok=True)
    names = sorted(path.stem for path in (HERE / "models").glob("*.py") if path.stem != "harness")
    with tarfile.open(HERE / "dumps.tar.gz", "w:gz", format=tarfile.GNU_FORMAT) as archive:
        for name in names:
            if not (work / name).exists():
                record(name, work)
            archive.add(work / name, name, filter=plain)


if __name__ == "__main__":
    main()
