"""The kinds' Arrow schemas, as pyarrow reads them."""

import ctypes
import itertools

import pyarrow
import pytest
from harness import BUILD, profile, sql

pytestmark = pytest.mark.unsanitized


def schemas():
    export = ctypes.CDLL(BUILD / "tests/libarrow_schemas.so").export_schema
    export.argtypes, export.restype = [ctypes.c_size_t, ctypes.c_void_p], ctypes.c_char_p
    exported = ctypes.create_string_buffer(72)
    for number in itertools.count():
        if not (table := export(number, exported)):
            return
        yield table.decode(), pyarrow.Schema._import_from_c(ctypes.addressof(exported))


def test_every_kind_has_the_columns_of_its_table():
    profile("true")
    for table, schema in schemas():
        columns = sql(f"SELECT name, NOT \"notnull\" FROM pragma_table_info('{table}')")
        assert [(field.name, field.nullable) for field in schema] == columns


def test_types_follow_roles():
    tables = dict(schemas())
    text = pyarrow.dictionary(pyarrow.int64(), pyarrow.string())
    copies = tables["CUPTI_ACTIVITY_KIND_MEMCPY"]
    assert [copies.field(name).type for name in ("start", "bytes", "copyKind")] == [
        pyarrow.duration("ns"),
        pyarrow.int64(),
        text,
    ]
    assert tables["CUPTI_ACTIVITY_KIND_KERNEL"].field("shortName").type == text
    assert tables["GPU_METRICS"].field("value").type == pyarrow.float64()
