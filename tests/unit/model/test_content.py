"""Byte ranges, checked against sets of byte positions."""

from hypothesis import given, settings
from hypothesis import strategies as st

from domain.model.content import Content, Segment, distinct_bytes

SEGMENTS = st.lists(
    st.builds(
        Segment,
        uuid=st.sampled_from("ab"),
        did=st.just("d"),
        offset=st.integers(0, 20),
        size=st.integers(0, 10),
    ),
    max_size=6,
)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def positions(segments):
    return [(s.uuid, at) for s in segments for at in range(s.offset, s.offset + s.size)]


@quick
@given(SEGMENTS)
def test_overlapping_bytes_count_once(segments):
    assert distinct_bytes(segments) == len(set(positions(segments)))


@quick
@given(SEGMENTS, st.integers(0, 40), st.integers(0, 40))
def test_a_slice_refers_to_exactly_those_bytes(segments, offset, size):
    sliced = Content(media_type="x", segments=segments).slice(offset, size)

    assert positions(sliced.segments) == positions(segments)[offset : offset + size]
