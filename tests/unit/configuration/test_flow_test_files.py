import pytest
from msgspec.structs import replace

from domain.configuration.flow_test_files import as_yaml, read_tests
from domain.errors import Refused

GOOD = """name: t
dataSources: [in]
inputs: [{flow: in, ingressFileName: a, data: 1.10, metadata: [{key: country, value: NO}]}]
expectedDeltaFiles: [{stage: complete}]
"""
CONTENT = "complete, expectedContent: {flow: a, type: TRANSFORM, action: A, data: [%s]}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_they_were_typed(encoding):
    [test] = read_tests("t.yaml", GOOD.replace("\n", "\r\n").encode(encoding))

    assert (test.inputs[0].data, test.inputs[0].metadata[0].value) == ("1.10", "NO")


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("stage:", "stag:", "t: expectedDeltaFiles[0].stag: no such field. Did you mean stage?"),
        ("flow: in", "flow: on", "inputs[0].flow: on is not listed in dataSources"),
        ("name: t", "name: t\ntimeout: 30", "timeout: should be an ISO 8601 duration"),
        ("name: t", "name: t\ntimeout: P2D", "a day at most"),
        ("name: t", 'name: "\\ud800"', "half of a character"),
        ("name: t", "name: ' '", "name: should have 1 to 200"),
        ("a, data:", "a, base64Encoded: true, data:", "inputs[0].data: is not base64"),
        ("[{stage: complete}]", "[]", "at least one entry"),
        ("complete}", "complete}, {stage: ERROR}", "no more than inputs has"),
        ("complete", "complete, childCount: 0, children: [{stage: ERROR}]", "childCount: is less"),
        ("complete", "ERROR, children: [{stage: " * 5 + "ERROR" + "}]" * 5, "5 generations"),
        ("complete", CONTENT % "{value: a, contains: [a]}", "not both"),
        ("complete", CONTENT % "{extraSubstitutions: [{key: a, value: $1}]}", "names a group"),
        ("complete", "ERROR, annotations: {keyValueMatchers: [{name: a, value: (}]}", "Invalid"),
        (GOOD, "{name: in, type: TRANSFORM}", "in: this is a plan or a variable"),
        (GOOD, "# nothing", "there is no test in it"),
        (GOOD, "words", "should be keys and values"),
        (GOOD, "a: [", "line 1"),
    ],
)
def test_a_mistake_is_named(old, new, fault):
    with pytest.raises(Refused) as refusal:
        read_tests("t.yaml", GOOD.replace(old, new).encode())

    assert fault in str(refusal.value)


@pytest.mark.parametrize(
    "data", ["", "null", "TRUE", "1e3", "<<", "a\r\nb\r\n", " a \n\n", "a\n\tb", "\x85\ufeff\0é"]
)
def test_what_is_written_reads_back_the_same(data):
    [test] = read_tests("t.yaml", GOOD.encode())
    test.inputs[0] = replace(test.inputs[0], data=data)

    assert read_tests("t.yaml", as_yaml(test).encode()) == [test]
