import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bfkit import bf
from tests.mutations import refusals

SAMPLES = Path(__file__).parents[3] / "data" / "tasks"
CASES = (([1, 2, 3], [6]), ([], [0]), ([4], []))


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        path = tmp_path / "mine.txt"
        path.write_bytes(content.encode(encoding))
        return bf.read_task(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "input,output\n1 2 3,6\n,0\n4,\n",
        'Input;Output\r\n"1;2;3";6\r\n;0\r\n4;',
        "INPUTS\tOUTPUTS\r[1, 2, 3]\t[6]\r[]\t[0]\r[4]\t[]\r",
        'My task,,\n,,\nnote,output,input\na,6,"1,2,3"\n\n,,\nb,0,\nc,,4\n',
        "sep=|\ninput|output\n 1  2\xa03 |6.0\n|0\n# the last\n'4|\n",
        ',input,output,\n0,"(1, 2, 3)","(6,)",\n1,(),0,\n,input,output,\n2,4,,\n',
        '[{"Input": "1 2 3", "Output": 6}, {"input": [], "output": [0]}, [[4.0], []]]',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_ordinary_variants_read_alike(read, content, encoding):
    assert read(content, encoding) == bf.Task("mine", 256, CASES)


def test_json_gives_name_base_and_held_out_cases(read):
    case = {"input": [300], "output": [1]}
    content = json.dumps({"name": "n", "base": 512, "cases": [case], "held_out": [[[2], [3]]]})
    assert read(content) == bf.Task("n", 512, [case], [([2], [3])])
    assert read(content, base=400).base == 400


def test_pandas_s_split_form_is_read_by_its_names(read):
    frame = pd.DataFrame({"output": [[2], [4]], "input": [[1], [2]]})
    assert read(frame.to_json(orient="split")).cases == (([1], [2]), ([2], [4]))


def test_a_column_of_text_stays_text_when_it_is_named_and_when_it_holds_spaces(read):
    task = read("input text,output text\n12,1\n , \n", columns={"input": "input text"})
    assert task.cases == (([49, 50], [49]), ([32], [32]))


def test_text_is_read_as_bytes_only_on_request(read):
    content = 'input,output\n" é,",12\n'
    assert read(content, text=True).cases == (([32, 195, 169, 44], [49, 50]),)
    assert read(content, text="input").cases[0].output == [12]
    with pytest.raises(ValueError, match="row 2, input.*text=True"):
        read(content)


@pytest.mark.parametrize(
    "content, named",
    [
        ("", "no row names"),
        ("PK\x03\x04", "save it as CSV"),
        ("a,b\n1,2\n", "columns input and output"),
        ("input,output\n", "no training cases"),
        ("title\n\ninput,output\n1,2\n\n3,256\n", "row 6: .*256"),
        ("input,output\n1,2\n3,4\n1,5\n", "row 2 and row 4 contradict"),
        ("input,output\n1,2,3\n", "row 2 has more cells"),
        ("input,output,\n1,2,3\n", "row 2 has more cells"),
        ("input,output\n1,2\n3 4", "row 3, output: it is missing"),
        ("input,output\n1.5,2\n", "row 2, input"),
        ("input,output\n1.000,2\n", "row 2, input"),
        ('input,output\n"1,000",2\n', "formatted number"),
        ("input,output\n1,2026-01-02\n", "row 2, output"),
        ('input,output\n"1,,2",2\n', "row 2, input"),
        ("input,output\n[1 2,2\n", "row 2, input"),
        ("input,input,output\n1,2,3\n", "'input' is given twice"),
        ("input,Inputs,output\n1,2,3\n", "2 input columns"),
        ("input,output,held out\n1,2,maybe\n", "row 2: held_out"),
        ("input,output\n1,2\n# Held out\n3,4\n", "a comment cannot hold cases out"),
        ('{"cases": [', "not valid JSON at line 1"),
        ('{"name": "x"}', 'needs "cases"'),
        ('{"cases": 3}', "list of cases"),
        ('{"cases": [{"input": [1]}]}', "case 1, output: it is missing"),
        ('{"cases": [[[true], [1]]]}', "case 1: .*True"),
        ('{"cases": [[null, [1]]]}', "case 1, input: it is missing"),
        ('{"cases": [[[1], [1]]], "base": "ten"}', "base must be"),
        ('{"cases": [[[1], [1]]], "base": 2, "base": 3}', "twice"),
        ('{"cases": [[[1], [1]]], "version": 2}', "version 2"),
        ("[" * 100_000, "recursion"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_name_the_file_and_the_place(read, content, named):
    with pytest.raises(ValueError, match=f"mine.txt: .*{named}"):
        read(content)


def test_the_samples_follow_their_rules():
    total, swap = bf.read_task(SAMPLES / "sum.json"), bf.read_task(SAMPLES / "swap-pairs.csv")
    assert len(total.held_out) == len(swap.held_out) == 3
    assert all(y == [sum(x) % 256] for x, y in total.cases + total.held_out)
    assert all(y == [x[i ^ 1] for i in range(len(x))] for x, y in swap.cases + swap.held_out)


SPLIT = [([5, 6], [6, 5])], [([7, 8], [8, 7])]
PAIRS = '{"input": [5, 6], "output": [6, 5]}', '{"input": [7, 8], "output": [8, 7]'


@pytest.mark.parametrize(
    "content",
    [
        *(
            f"input,output,{name}\n5 6,6 5,{first}\n7 8,8 7,{second}\n"
            for name, first, second in [
                ("Hold-Out", "no", "yes"),
                ("isTest", "FALSE", "TRUE"),
                ("is_train", "1", "0"),
                ("Teil", "Training", "validation"),
                ("purpose", "", "held out"),
            ]
        ),
        f'{{"cases": [{PAIRS[0]}], "holdOut": [{PAIRS[1]}}}]}}',
        f'{{"test": [{PAIRS[1]}}}], "train": [{PAIRS[0]}]}}',
        f'[{PAIRS[0]}, {PAIRS[1]}, "HeldOut": true}}]',
        f'[{PAIRS[0]}, {PAIRS[1]}, "split": "test"}}]',
        f'[{PAIRS[1]}}}, {PAIRS[0][:-1]}, "train": true}}]',
        '{"examples": [{"i": [5, 6], "o": [6, 5]}], "test_cases": [[[7, 8], [8, 7]]]}',
        "input_2,input_1,out1,out2,set\n6,5,6,5,train\n8,7,8,7,test\n",
    ],
)
def test_a_held_out_case_is_held_out_however_it_is_marked(read, content):
    assert read(content) == bf.Task("mine", 256, *SPLIT)


@pytest.mark.parametrize(
    "content",
    [
        "input,output,Base\n9,0,10\n2,3,10\n",
        "modulus;input;output\n10;9;0\n;2;3\n",
        "Base,10\ninput,output\n9,0\n2,3\n",
        "Counting in base 2\n# base: 10\ninput,output\n9,0\n2,3\n",
        '{"radix": 10, "cases": [[9, 0], [2, 3]]}',
        '[{"input": 9, "output": 0, "base": 10}, {"input": 2, "output": 3}]',
    ],
)
def test_a_base_is_found_wherever_it_stands(read, content):
    assert read(content) == bf.Task("mine", 10, [([9], [0]), ([2], [3])])
    assert read(content, base=16).base == 16


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("input,output,secret\n1,2,no\n3,4,yes\n", "secret"),
        ("input,output,phase\n1,2,fit\n3,4,fit\n5,6,check\n7,8,fit\n", "phase"),
        ("input,output,fold\n1,2,3\n3,4,5\n", "fold"),
        ("x,y,output\n1,1,2\n5,2,7\n", "y"),
        ("input,times,output\n2,3,6\n5,2,10\n", "times"),
        ("input,change,output\n5,-1,4\n8,-3,5\n", "change"),
        ("x,k,y\n1,7,3\n", "k"),
        ("input,output,number base\n1,2,27\n", "number base"),
        ("input,input2,output\n1,2,3\n", "input2"),
        ("input,,output\n7,8,15\n", "column 2"),
        ("input,output,wraps at\n1,2,27\n", "wraps at"),
        ('{"cases": [[1, 2]], "extra": [[3, 4]]}', "extra"),
        ('{"cases": [[1, 2]], "meta": {"base": 27}}', "meta"),
        ('{"cases": [[1, 2]], "cellBits": 4}', "cellBits"),
        ('[{"input": 1, "output": 2}, {"input": 3, "output": 4, "skip": true}]', "skip"),
    ],
)
def test_what_might_change_the_meaning_is_named_until_it_is_settled(read, content, name):
    with pytest.raises(ValueError, match=f"'{name}' .*ignore="):
        read(content)
    assert read(content, ignore=name).notes[-1] == f"Left unused: {name}."


def test_columns_can_be_given_roles(read):
    content = "a,b,sum,secret,m\n1,2,3,no,9\n4,4,8,yes,9\n"
    roles = {"input": ["b", "a"], "output": "sum", "held_out": "secret", "base": "m"}
    task = read(content, columns=roles)
    assert task == bf.Task("mine", 9, [([2, 1], [3])], [([4, 4], [8])])
    assert task.notes == [
        "Read 1 training and 1 held-out cases in base 9: input from b, a; output from sum; "
        "held_out from secret; base from m."
    ]
    extra = read('{"cases": [[1, 2]], "extra": [[3, 4]]}', columns={"held_out": "extra"})
    assert extra.held_out == (([3], [4]),)
    with pytest.raises(ValueError, match="no column or key 'secrte'"):
        read(content, columns=roles | {"held_out": "secrte"})


def test_a_side_with_no_column_is_missing(read):
    with pytest.raises(ValueError, match="case 1, input: it is missing"):
        read('[{"input": 1, "output": 2}]', ignore="input")


def test_columns_that_only_describe_are_listed_and_left(read):
    rows = "".join(f"{n},{n + 1},{n + 1},{n},{n},easy,{n % 2},why {n}\n" for n in range(4))
    task = read(f",test,i,input,output,difficulty,input length,why\n{rows}")
    assert task.cases == tuple(([n], [n]) for n in range(4))
    assert task.notes[-1] == "Left unused: column 1, test, i, difficulty, input length, why."


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("input;output\n7,00;14,00\n", "one formatted number"),
        ("input;output\n7,0;14,0\n2,0;4,0\n", "one formatted number or two"),
        ("input,output\n011,2\n100,1\n", "inputs such as 011 may be bits"),
        ("input,output\n2,10\n1,'01\n", "outputs such as 011 may be bits"),
        ("input1,input2,output\n1 2,3,6\n", "lose where each ends"),
        ("input,output,base\n1,2,5\n2,3,7\n", "one base"),
        ("input,output,split,held_out\n1,2,train,yes\n", "row 2: held_out"),
    ],
)
def test_an_ambiguous_file_is_refused(read, content, named):
    with pytest.raises(ValueError, match=named):
        read(content)


@pytest.mark.parametrize("cell", ["1,234", "12,500", "1,23,456", "2\u202f345", "4,321.00"])
def test_digits_in_groups_may_be_one_number_if_the_base_has_room_for_it(read, cell):
    with pytest.raises(ValueError, match="row 2, input: .*may be one formatted number"):
        read(f'input,output,base\n"{cell}",1,1000000\n')


def test_leading_zeros_are_padding_where_the_digits_are_no_bits(read):
    assert [case.input for case in read("input,output\n011,1\n012,0\n").cases] == [[11], [12]]


def test_digits_in_groups_are_a_list_where_they_can_be_nothing_else(read):
    assert read('input,output\n"1,234",1\n').cases[0].input == [1, 234]
    task = read('input,output\n"[1,234]",1 235\n', base=10**6)
    assert task.cases == (([1, 234], [1, 235]),)


@pytest.mark.parametrize(
    "content, advice, mended",
    [
        (
            "input,output\nab,b\n",
            "'input text' and",
            "input text,output text\nab,b\n",
        ),
        ("input text, output text\nab, b\n", "remove those", "input text,output text\nab,b\n"),
        ("97 98,98\n", "headings above the cases", "input,output\n97 98,98\n"),
        (
            "input,k,output\n97 98,4,98\n",
            "Rename.*notes",
            "input,notes,output\n97 98,4,98\n",
        ),
    ],
)
def test_advice_can_be_followed_in_the_file_alone(read, content, advice, mended):
    with pytest.raises(ValueError, match=advice):
        read(content)
    assert read(mended).cases == (([97, 98], [98]),)


def test_a_heading_can_say_that_one_side_is_text(read):
    assert read("Input (text),output\n 1,2\n").cases == (([32, 49], [2]),)
    assert read('[{"input": 1, "output_text": "2"}]').cases == (([1], [50]),)


@pytest.mark.parametrize(
    "content, named",
    [
        ("input,output\n" + "1,2\n" * 100_001, "100,000"),
        ("[" + "[1,2]," * 100_000 + "[1,2]]", "100,001 cases"),
        ("[" + "[1,2]," * 1_100_000 + "[1,2]]", "lists and objects"),
        ("[[1,[" + "1," * 1_100_000 + "1]]]", "case 1, output: it has 1,100,001 values"),
        ("input,output" + "\n" * 1_100_001, "1,100,001 lines"),
        ("input,output" + ",note" * 999 + "\n", "1,001 columns"),
        # The contradiction would be found first if every row were read.
        ("x,y\n1,3\n" + "1,2\n" * 2000 + "2," + "1 " * 50_000, "2,002 cases, padded to .* 50,000"),
    ],
    ids=lambda value: value[:15],
)
def test_a_file_past_a_limit_is_refused(read, content, named):
    with pytest.raises(ValueError, match=named):
        read(content)


@given(st.data())
def test_a_task_reads_back_the_same_in_any_layout(tmp_path_factory, data):
    values = st.lists(st.integers(1, 255), min_size=1, max_size=4)
    rows = data.draw(st.lists(st.tuples(values, values), min_size=2, unique_by=lambda r: str(r[0])))
    flags = [False, *(data.draw(st.booleans()) for _ in rows[1:])]
    spell = data.draw(st.sampled_from([str, lambda x: " ".join(map(str, x))]))
    marks = data.draw(st.sampled_from([("no", "yes"), (0, 1), ("", "x"), ("train", "test")]))
    columns = {
        data.draw(st.sampled_from(["input", "IN", "x"])): [spell(x) for x, _ in rows],
        data.draw(st.sampled_from(["output", "Expected", "y"])): [spell(y) for _, y in rows],
        "held out": [marks[flag] for flag in flags],
        "case": range(1, len(rows) + 1),
        "notes": [data.draw(st.sampled_from(["", "a, b", "7"])) for _ in rows],
    }
    table = pd.DataFrame(columns)[data.draw(st.permutations(list(columns)))]
    path = tmp_path_factory.getbasetemp() / "layout.txt"
    separator, index = data.draw(st.sampled_from(",;\t|J")), data.draw(st.booleans())
    if separator == "J":
        table.to_json(path, orient="records")
    else:
        table.to_csv(path, sep=separator, index=index)
    split = [[row for row, flag in zip(rows, flags) if flag == side] for side in (False, True)]
    assert bf.read_task(path) == bf.Task("layout", 256, *split)


@pytest.mark.parametrize("word", ["ü", "Ñ", "größer", "€", "日本", "да"])
def test_one_stray_byte_does_not_garble_the_text_unnoticed(tmp_path, word):
    path, clean = tmp_path / "mine.csv", f"input,output,note\n{word},a,".encode()
    path.write_bytes(clean)
    assert bf.read_task(path, text=True).cases[0].input == list(word.encode())
    path.write_bytes(clean + b"\x97\n")
    with pytest.raises(ValueError, match="row 2, input: .*garbled"):
        bf.read_task(path, text=True)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("sample", ["sum.json", "swap-pairs.csv"])
def test_a_mutated_file_is_read_or_briefly_refused(tmp_path, sample, text):
    raw = (SAMPLES / sample).read_bytes()
    assert refusals(lambda path: bf.read_task(path, text=text), tmp_path / sample, raw) > 100
