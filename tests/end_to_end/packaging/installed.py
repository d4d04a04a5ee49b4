"""Runs the demo of a copy installed in the environment that its one argument names."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.served import Served, eventually

environment = Path(sys.argv[1])
command = environment / "bin/deltafiles"

[bundled] = environment.glob("lib/*/site-packages/infra/local/bundled")
assert "def handler" in (bundled / "examples/plugin/src/deltafiles_host.py").read_text()

with Served("--demo", command=command) as served:
    console = served.request("GET", "/").text
    assets = re.findall(r'"(/console/[^"]+)"', console)
    assert assets, console
    for path in ("/api/v2/status", "/graphiql", *assets):
        assert served.request("GET", path).status == 200, path
    eventually(lambda: "Try next" in served.output)
    assert "COMPLETE" in served.output, served.output
    subprocess.run([command, "--url", served.url, "smoke"], check=True, cwd=environment)
print("The installed demo runs")
