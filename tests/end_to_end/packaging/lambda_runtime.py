"""`python -m tests.end_to_end.packaging.lambda_runtime ARTIFACT CLIENT` runs each built function.

Each gets its sample event from AWS's own runtime client, awslambdaric (installed in CLIENT), on
Python 3.13 with nothing but the artifact to import from. AWS is the sandbox, over loopback.
"""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from queue import Queue
from threading import Thread

from werkzeug import Request, Response
from werkzeug.serving import make_server

from functions.cli.demo import load_flows
from infra.local.sandbox import QuietHandler
from infra.local.wire import to_json
from infra.system import SystemClock
from tests.support.events import SAMPLES, check_result
from tests.support.listener import Listener
from tests.support.stack import Stack

IMPORT_EVERYTHING = """
import importlib, pathlib
for package in ("domain", "infra", "functions"):
    for path in pathlib.Path(package).rglob("*.py"):
        importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
"""


def python(artifact, client, *arguments, stdout=None, **environment):
    return subprocess.Popen(
        [os.environ["DELTAFILES_PYTHON313"], "-S", "-B", *arguments],
        cwd=artifact,
        stdout=stdout,
        env=os.environ | {"PYTHONPATH": f"{artifact}{os.pathsep}{client}"} | environment,
    )


@contextmanager
def running(artifact, client, handler, stdout=None):
    """Start the function and play Lambda's runtime API. Gives its process and `invoke(event)`."""
    events, outcomes = Queue(), Queue()
    if handler.startswith("functions.history."):
        artifact = f"{artifact}-history"

    def runtime_api(environ, start_response):
        request = Request(environ)
        if request.method == "GET":
            headers = {
                "Lambda-Runtime-Aws-Request-Id": "sample",
                "Lambda-Runtime-Deadline-Ms": int(time.time() + 600) * 1000,
                "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:::function:sample",
            }
            reply = Response(events.get(), 200, headers, "application/json")
        else:
            outcomes.put((request.path, request.get_json(force=True)))
            reply = Response(status=202)
        return reply(environ, start_response)

    def invoke(event):
        events.put(to_json(event))
        path, result = outcomes.get(timeout=60)
        assert path.endswith("/response"), result
        return result

    server = make_server("127.0.0.1", 0, runtime_api, threaded=True, request_handler=QuietHandler)
    Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"127.0.0.1:{server.port}"
    process = python(
        artifact,
        client,
        "-m",
        "awslambdaric",
        handler,
        AWS_LAMBDA_RUNTIME_API=address,
        AWS_LAMBDA_LOG_FORMAT="JSON",  # what Lambda makes of the template's LoggingConfig
        AWS_LAMBDA_LOG_LEVEL="INFO",
        stdout=stdout,
    )
    try:
        yield process, invoke
    finally:
        process.kill()
        process.wait()
        server.shutdown()


def main(artifact, client):
    with Stack(SystemClock()) as stack, Listener() as listener:
        load_flows(stack.gateway, listener.url)
        assert python(artifact, client, "-c", IMPORT_EVERYTHING).wait() == 0
        for name, (function, event) in SAMPLES.items():
            handler = stack.handlers[function].properties["Handler"]
            with running(artifact, client, handler) as (_, invoke):
                check_result(invoke(event))
            print(f"{handler} answered events/{name}.json")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
