"""`python -m tests.end_to_end.packaging.contents DIR` checks what `sam build` made."""

import sys
from pathlib import Path

LAMBDA_LIMIT_MEGABYTES = 250
LEFT_OUT = ("tests", "moto", "pytest", "click", "werkzeug", "infra/local", "functions/cli")
OF_HISTORY = ("deltalake", "arro3", "infra/history", "functions/history")
ELF_MACHINE_ARM64 = b"\xb7\x00"


def check(artifact):
    shipped = [name for name in (*LEFT_OUT, *OF_HISTORY) if (artifact / name).exists()]
    wanted = list(OF_HISTORY) if artifact.name == "HistoryFunction" else []
    assert shipped == wanted, f"{artifact.name} should hold {wanted}, not {shipped}"

    uncompiled = [
        source
        for source in artifact.rglob("*.py")
        if not (source.parent / "__pycache__" / f"{source.stem}.cpython-313.pyc").exists()
    ]
    assert not uncompiled, f"No Python 3.13 bytecode for {uncompiled[:5]}"

    machines = {library.read_bytes()[18:20] for library in artifact.rglob("*.so")}
    assert machines == {ELF_MACHINE_ARM64}, f"Not all native code is for arm64: {machines}"

    megabytes = sum(path.stat().st_size for path in artifact.rglob("*")) / 2**20
    assert megabytes < LAMBDA_LIMIT_MEGABYTES
    print(f"{artifact.name} is {megabytes:.0f} MB, for arm64, with bytecode")


for name in ("ApiFunction", "IndexFunction", "HistoryFunction"):
    check(Path(sys.argv[1]) / name)
