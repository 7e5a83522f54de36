"""Tables as people save them give the numbers of a clean one, or an error that says why not."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

import tinyhybrid as mx

VALUES = [[1.5, 2, -30], [4, 0.25, 6]]
NAN = np.nan
equal = np.testing.assert_array_equal


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="table.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def samples(path, width=3, **options):
    return np.concatenate([b.data[0].asnumpy() for b in mx.io.CSVIter(path, (width,), **options)])


READERS = {
    "CSVIter": samples,
    "loadtxt": lambda path: mx.np.loadtxt(path, delimiter=",").asnumpy(),
    "genfromtxt": lambda path: mx.np.genfromtxt(path, delimiter=",").asnumpy(),
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@each_reader
@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1.5,2,-30\r\n4,0.25,6",
        "1.5,2,-30\r4,0.25,6\r",
        '"1.5", "2", "-30"\n"4","0.25","6"\n',
        "1.5,2,-30,,\n4,0.25,6,,\n,,,,\n,,,,\n",
        "# a, b, c\n1.5,2,-30 # first\n  \n#4,4,4\n4,2.5E-1,6\n",
        "1.5,2,\u221230\n\ufeff4,0.25,6\n",
    ],
)
def test_the_way_of_saving_does_not_change_the_numbers(saved, read, text):
    equal(read(saved(text)), VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "1.5;2;-30\n4;0.25;6\n",
        "1.5\t2\t-30\n4\t0.25\t6\n",
        " 1.5  2 -30\n4 0.25   6 \n",
        "sep=;\nGröße;b;c\n1,5;2;-30\n;;\n4;0,25;6\n",
        'Survey 2024,,\n,,\n"size\n(cm)",b,"No. #1"\n1.5,2,-30\n4,0.25,6\n',
        '"","a","b","c"\n"Fiat, 128",1.5,2,-30\n"2",4,0.25,6\n',  # R's write.csv
        '"";"a";"b";"c"\n"1";1,5;2;-30\n"2";4;0,25;6\n',  # and write.csv2
        '"a" "b" "c"\n"1" 1.5 2 -30\n"2" 4 0.25 6\n',  # and write.table
        pd.DataFrame(VALUES).to_csv(),
        pd.DataFrame(VALUES, columns=list("abc")).to_csv(index=False),
    ],
)
def test_an_iterator_finds_the_separator_and_passes_over_names(saved, text):
    equal(samples(saved(text, "cp1252")), VALUES)


@each_reader
@pytest.mark.parametrize(
    "text, cause",
    [
        ("1,2,3\n4,about 5,6\n", "line 2: 'about 5' in column 2"),
        ('1,2,"1,300"\n4,5,"2,400"\n', "line 1: '1,300' .*thousands"),
        ("1,2,3%\n4,5,6%\n", "line 1: '3%' in column 3"),
        ("1,2,3\n\n4,5\n", "line 3: it has 2 column.*line 1 has 3"),
        ('1,2,3\n4,"5,6\n7,8,9\n', "line 2: its quotes"),
        ("1,2,3\na,b,c\n4,5,6\n", "line 2: 'a'"),
        ("<!DOCTYPE html>\n<p>404", "web page"),
        ("PK\3\4\0\0", "workbook"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_cause(saved, read, text, cause):
    with pytest.raises(mx.MXNetError, match=rf"table\.csv.*{cause}") as caught:
        read(saved(text))
    assert "test_tables.py, line" in str(caught.value)


@pytest.mark.parametrize(
    "mark", ["#N/A", "#DIV/0!", "#NAME?", "#WERT!", "#NV", "#n/a", "####", "NA", ""]
)
def test_a_missing_value_never_takes_its_row_away(saved, mark):
    path = saved(f"{mark},2,3\n4,{mark},6\n7,8,9\n")
    equal(READERS["genfromtxt"](path), [[NAN, 2, 3], [4, NAN, 6], [7, 8, 9]])
    for name in ("CSVIter", "loadtxt"):
        with pytest.raises(mx.MXNetError, match=r"line 1: .*missing value"):
            READERS[name](path)


@pytest.mark.parametrize("name", ["loadtxt", "genfromtxt"])
@pytest.mark.parametrize(
    "text, given, right",
    [
        ("1,5;2\n3;4,25\n", ",", ";"),
        ("1.5\t2\n3\t4.25\n", ",", "\t"),
        ("1.5,2\n3,4.25\n", None, ","),
        ("1.5,2\n3,4.25\n", ";", ","),
    ],
)
def test_a_wrong_delimiter_is_answered_with_the_right_one(saved, name, text, given, right):
    read = getattr(mx.np, name)
    with pytest.raises(mx.MXNetError) as caught:
        read(saved(text), delimiter=given, usecols=0)
    assert f"delimiter={right!r}" in str(caught.value)
    equal(read(saved(text), delimiter=right).asnumpy(), [[1.5, 2], [3, 4.25]])


@pytest.mark.parametrize(
    "name, text, options",
    [
        ("genfromtxt", "a,b,kind\n1,2,cat\n3,,dog\n", {}),
        ("genfromtxt", "t\n1,2\n3,4\nsum\n", {"skip_header": 1, "skip_footer": 1}),
        ("genfromtxt", "1,-999\n,\nx,4\n", {"missing_values": "x", "filling_values": 7}),
        ("genfromtxt", "1,2\nx,4\n", {"loose": True}),
        ("genfromtxt", "1,5%\n3,4%\n", {"converters": {1: lambda s: float(s[:-1])}}),
        ("genfromtxt", "1,2,3\n4,5,6\n7,8,9\n", {"usecols": (-1, 0), "max_rows": 2}),
        ("genfromtxt", "# a,b\n1,2\n3,4\n", {"names": True, "unpack": True}),
        ("genfromtxt", "1,2\n3,4\n", {"dtype": None}),
        ("genfromtxt", "True,False\n", {"dtype": bool}),
        ("genfromtxt", "12345\n67890\n", {"delimiter": (2, 3)}),
        ("genfromtxt", "  1  2 3\n  4    6\n", {"delimiter": 3}),
        ("genfromtxt", "1::2\n3::4\n", {"delimiter": "::"}),
        ("genfromtxt", "1\nNA\n3\n", {}),
        ("loadtxt", "cat,1\ndog,2\n", {"converters": {0: len}}),
        ("loadtxt", "cat,1\ndog,2\n", {"usecols": 1, "ndmin": 2, "dtype": "int32"}),
        ("loadtxt", "'a,9,b',1\n", {"usecols": 1, "quotechar": "'"}),
        ("loadtxt", "x\n% c\n1,2\n3,4\n5,6\n", {"comments": "%", "skiprows": 1}),
        ("loadtxt", "9007199254740993,1\n", {"dtype": "int64", "unpack": True}),
    ],
)
def test_numpys_arguments_keep_their_meaning(saved, name, text, options):
    options = {"delimiter": ",", **options}
    ours, numpys = (getattr(each, name)(saved(text), **options) for each in (mx.np, np))
    equal(np.asarray(ours), np.asarray(numpys), strict=True)


def test_lists_open_files_and_packed_files_are_read(tmp_path):
    file = io.BytesIO(b"1 2\n3 4\n")
    assert [mx.np.loadtxt(file, max_rows=1).tolist() for _ in range(2)] == [[1, 2], [3, 4]]
    assert mx.np.genfromtxt(["1 2", "#N/A 4"], filling_values=0).tolist() == [[1, 2], [0, 4]]
    (tmp_path / "a.gz").write_bytes(gzip.compress(b'\xef\xbb\xbf"1" 2\n'))
    assert mx.np.loadtxt(tmp_path / "a.gz").tolist() == [1, 2]


def test_integers_are_read_exactly_or_refused(saved):
    equal(samples(saved("1.0,TRUE,2e2\n"), dtype="uint8"), [[1, 1, 200]])
    for cell in ("1.5", "256", "-1", "nan"):
        with pytest.raises(mx.MXNetError, match="does not fit uint8"):
            samples(saved(f"1,2,{cell}\n"), dtype="uint8")
    with pytest.raises(mx.MXNetError, match="line 2: column 1 has a gap"):
        mx.np.genfromtxt(saved("1,2\n,4\n"), int, delimiter=",")


def test_what_could_mean_two_things_is_refused(saved):
    with pytest.raises(mx.MXNetError, match=r"line 2: the row is empty"):
        READERS["genfromtxt"](saved("1,2\n,\n3,4\n"))
    with pytest.raises(mx.MXNetError, match=r"'1,234'.*thousands"):
        samples(saved("1,234;5\n"), 2)
    with pytest.raises(mx.MXNetError, match="line 1: 'about"):
        samples(saved("about 3\n4\n"), 1)
    with pytest.raises(mx.MXNetError, match="names the rows"):
        READERS["loadtxt"](saved(",a\n0,5\n"))
    with pytest.raises(mx.MXNetError, match="UTF-8"):
        samples(saved("1,2,3\n", "utf-16"))


def test_labels_stay_beside_their_samples_and_keep_their_value(saved):
    data = saved("1\n2\n")
    with pytest.raises(mx.MXNetError, match=r"has 2 rows.*labels\.csv has 1"):
        mx.io.CSVIter(data, (1,), saved("\n7\n", name="labels.csv"))
    labels = saved("id\n5\n20000001\n", name="labels.csv")
    with pytest.raises(mx.MXNetError, match="20,000,001"):
        mx.io.CSVIter(data, (1,), labels)
    with pytest.raises(mx.MXNetError, match="20,000,001"):
        mx.io.NDArrayIter(np.ones(1), np.array([20_000_001]))
    batch = next(mx.io.CSVIter(data, (1,), labels, batch_size=2, dtype="int64"))
    assert batch.label[0].tolist() == [5, 20_000_001]


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.bz2", "a.xz"])
def test_savetxt_writes_everything_or_nothing(tmp_path, name):
    mx.np.savetxt(tmp_path / name, mx.np.array(VALUES), header="Größe")
    for fault in ({"fmt": "%f %f"}, {"footer": "\u732b", "encoding": "ascii"}):
        with pytest.raises(mx.MXNetError):
            mx.np.savetxt(tmp_path / name, mx.np.ones((2, 3)), **fault)
    equal(np.loadtxt(tmp_path / name, encoding="utf-8"), VALUES)
    assert [each.name for each in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "text",
    ["0,1,2\n0.5,1.0,2.5\n3.0,4.0,5.5\n", "0,1,2\n7,0,9\n", "0;1\n0.5;1\n2.5;3\n", "0\n.5\n1.\n"],
)
def test_a_first_row_that_may_be_pandas_names_is_refused(tmp_path, text):
    path, separator = tmp_path / "a.csv", ";" if ";" in text else ","
    rows = np.loadtxt(text.split(), delimiter=separator, ndmin=2).tolist()
    readers = [
        lambda: mx.np.loadtxt(path, delimiter=separator, ndmin=2),
        lambda: mx.np.genfromtxt(path, delimiter=separator, ndmin=2),
        lambda: mx.io.CSVIter(path, len(rows[0]), batch_size=len(rows)).next().data[0],
    ]
    for read in readers:
        path.write_text(text)
        with pytest.raises(mx.MXNetError, match=r"(?s)a\.csv, line 1.*pandas.*empty line"):
            read()
        path.write_text("\n" + text)
        assert read().tolist() == rows
    path.write_text(text)
    assert mx.np.loadtxt(path, delimiter=separator, skiprows=1, ndmin=2).tolist() == rows[1:]


@pytest.mark.parametrize(
    "text", ["0,1,2\n3,4,5\n", "0,1\n1,0\n1,1\n", "0\n2\n1\n", "0.0,1.0\n.5,.5\n"]
)
def test_data_that_begins_by_counting_is_data(text):
    expected = np.loadtxt(text.split(), delimiter=",").tolist()
    assert mx.np.loadtxt(text.split(), delimiter=",").tolist() == expected


@pytest.mark.parametrize("first", ["", "id", "Unnamed: 0"])
def test_pandas_names_beside_an_index_are_a_header(first):
    lines = [f"{first},0,1", "0,5,6", "1,7,8"]
    assert mx.np.loadtxt(lines, delimiter=",", usecols=(1, 2)).tolist() == [[5, 6], [7, 8]]
    found = mx.np.genfromtxt(lines, delimiter=",").asnumpy()
    np.testing.assert_array_equal(found, [[np.nan] * 3, [0, 5, 6], [1, 7, 8]])
