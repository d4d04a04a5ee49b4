import httpx

LEFT = "{ getDeletePolicies { name } deltaFiles { deltaFiles { did } } }"


def assert_only_these_are_left(cli, stack, dids):
    stack.settle()
    assert stack.graphql(LEFT) == {
        "getDeletePolicies": [],
        "deltaFiles": {"deltaFiles": [{"did": did} for did in dids]},
    }
    assert [flow["name"] for flow in cli.json("flows", "list")] == ["in", "check", "out"]


def test_smoke_passes_and_removes_only_its_own(cli, stack, flowing):
    did = stack.ingest("in")

    stack.clock.advance(20)  # the tick's turn for retention has just gone by
    results = cli.json("smoke", "--timeout", 30)

    assert [each["passed"] for each in results] == [True] * 9
    assert_only_these_are_left(cli, stack, [did])


def test_smoke_names_the_check_that_fails_and_still_cleans_up(cli, stack, flowing):
    answer = cli.answer
    corrupt = httpx.Response(200, content=b"other bytes")
    cli.answer = lambda r: corrupt if r.url.path.endswith("/content") else answer(r)

    result = cli("smoke", status=1)

    assert "FAIL  ingest a file and read it back" in result.stdout
    assert "is not what was sent" in result.stderr
    assert_only_these_are_left(cli, stack, [])
