"""What must be true of on-error files. `checks.py` leaves their routes and parents to this."""

from collections import Counter

_OF_AN_ACTION = ("Unsuccessful HTTP POST: 500", "Service POST failure", "Action did not finish")


def is_on_error(file):
    return bool(file.lineage and file.lineage.on_error)


def check_on_error(world):
    """The source `alarm` is either stopped throughout, or never."""
    source = world.services.configuration.current().find("ON_ERROR_DATA_SOURCE", "alarm")
    last = ([file for _, file in versions if file.flows][-1] for versions in world.history.values())
    files = {file.did: file for file in last}
    replays = {file.replay_did for file in files.values()}
    made = [file for file in files.values() if is_on_error(file) and file.did not in replays]
    failures = Counter(
        file.did
        for file in files.values()
        for flow in file.flows
        for action in flow.actions
        if action.error_cause in _OF_AN_ACTION
        and source.state != "STOPPED"
        and not is_on_error(file)
    )
    by_parent = Counter(file.parent_dids[0] for file in made)
    assert by_parent == failures, f"Failed attempts {failures} made the on-error files {by_parent}"
    assert all(file.did in files[file.parent_dids[0]].child_dids for file in made)
