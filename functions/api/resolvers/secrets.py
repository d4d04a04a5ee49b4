"""Setting, listing and removing the secrets that actions name."""

from functions.api.binding import mutation, query
from functions.api.call import Call


@query("secrets")
def secrets(call: Call) -> list[dict[str, object]]:
    changed = call.wiring.tools.secrets.changed()
    return [{"name": name, "modified": changed[name]} for name in sorted(changed)]


@mutation("setSecret")
def set_secret(call: Call, name: str, value: str) -> bool:
    call.wiring.tools.secrets.put(name, value)
    call.note(f"set the secret {name}")
    return True


@mutation("removeSecret")
def remove_secret(call: Call, name: str) -> bool:
    if removed := call.wiring.tools.secrets.remove(name):
        call.note(f"removed the secret {name}")
    return removed
