import pytest

from mloop.languages.sml import source


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("val a = 1; val b = 2;", "val a = 1  val b = 2 "),
        ('print "a";\nprint "b"', 'val it = print "a" \nval it = print "b"'),
        ("(f (); g ());;", "val it = (f (); g ())  "),
        ("val a = let val b = 1; in f b; b end; a", "val a = let val b = 1; in f b; b end  val it = a"),
        ("structure S = struct val a = 1; end;", "structure S = struct val a = 1; end "),
        ("(* a; (* b; *) c; *) val a = 1", "(* a; (* b; *) c; *) val a = 1"),
        (r'val a = ("(*;\";", #";", #"(");', r'val a = ("(*;\";", #";", #"(") '),
        ('val a = "x\\\n  \\";', 'val a = "x\\\n  \\" '),
        ("val end' = S.let_; 1", "val end' = S.let_  val it = 1"),
        ('val a = "é" (* é *)', 'val a = "\\195\\169" (* \xc3\xa9 *)'),
        ("val a = 1 (* never closed;", "val a = 1 (* never closed;"),
    ],
)
def test_a_program_becomes_one_unit(text, expected):
    assert source.as_one_unit(source.decode(text.encode())) == expected
