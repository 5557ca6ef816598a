"""Inputs that are nearly right, and inputs that are right in form and extreme in value."""

import msgspec
import pytest
from hypothesis import strategies as st
from msgspec import inspect

# The default suite tries a few examples of each, and `make test-slow` many.
EFFORTS = [25, pytest.param(2000, marks=pytest.mark.slow)]
AWKWARD = [b"nan", b"inf", b"-1", b"0", b"1e999", b"1e308", b"9" * 30, b"null", b"true", b"[]", b"{}", b'""', b"\xff"]
AWKWARD += [b"\0", b"\xef\xbb\xbf", b"\r", b"\n", b'"', b",", b";", b"\t", b" ", b"[" * 2000, b"\\ud800", b"1979-05-27"]
NAMES = ["a1", "a2", "tag-1", "a1-speaker", "main", "walk", "", "+", "#", "a/b", "../x", "\0", "<b>", "é" * 40]


@st.composite
def damaged(draw, *originals):
    content = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 4))):
        at, removed = draw(st.integers(0, len(content))), draw(st.sampled_from([0, 1, 2, 3, 5, 20, 10**6]))
        content = content[:at] + draw(st.sampled_from(AWKWARD) | st.binary(max_size=4)) + content[at + removed :]
    return content


def payloads(kind):
    """JSON for that type: mostly of the right form, and otherwise damaged."""
    formed = _values(inspect.type_info(kind)).map(msgspec.json.encode)
    return st.one_of(formed, formed.map(bytes), formed.flatmap(damaged))


def _values(kind):
    match kind:
        case inspect.StructType():
            keys = {True: {}, False: {}}
            for field in kind.fields:
                keys[field.required][field.encode_name] = _values(field.type)
            if kind.tag_field:
                keys[True][kind.tag_field] = st.just(kind.tag)
            return st.fixed_dictionaries(keys[True], optional=keys[False])
        case inspect.UnionType():
            return st.one_of(*map(_values, kind.types))
        case inspect.FloatType():
            return st.floats(_first(kind.ge, kind.gt), _first(kind.le, kind.lt), allow_nan=False, allow_infinity=False)
        case inspect.IntType():
            return st.integers(kind.ge, kind.le)
        case inspect.StrType():
            return st.sampled_from(NAMES)
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
        case inspect.TupleType():
            return st.tuples(*map(_values, kind.item_types))
        case inspect.CollectionType():
            return st.lists(_values(kind.item_type), max_size=4)
        case inspect.DictType():
            return st.dictionaries(_values(kind.key_type), _values(kind.value_type), max_size=3)
        case inspect.BytesType():
            return st.binary(max_size=24)
        case inspect.Metadata():
            return _values(kind.type)
        case inspect.NoneType():
            return st.none()
    return st.booleans()


def _first(*limits):
    return next((limit for limit in limits if limit is not None), None)
