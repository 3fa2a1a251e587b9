"""Writing LLVM's text form.

There are three kinds of value: 64-bit integers, which also serve as addresses, floats and truth values.
Every function gets a hidden first argument, the address of its caller's `machine.Context`.
"""

import struct
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

INT, FLOAT, BOOL = "i64", "double", "i1"

EITHER = "either"
"""In place of a function's attributes: it is inlined if it is short, or is called from one place."""
_SHORT = 60

PADDING = 64
"""So many bytes may be read after the end of any string or allocation. What they hold is undefined."""

# Offsets in a context.
ARENA_TOP, ARENA_END, REASON, SPARE, ARGUMENTS, JUMP_BUFFER = 0, 8, 16, 24, 256, 512
NOTES, CONTEXT_SIZE = 1536, 2048
RESOLVER = ARGUMENTS - 8
"""Holds the address of the function that compiles a rare routine, given its name."""

_INT_OPERATIONS = {"+": "add", "-": "sub", "*": "mul", "//": "sdiv", "%": "srem", "&": "and", "|": "or"}
_INT_OPERATIONS |= {"^": "xor", "<<": "shl", ">>": "ashr"}
_FLOAT_OPERATIONS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_INT_TESTS = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}
_FLOAT_TESTS = {"==": "oeq", "!=": "une", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}
_ESCAPES = [f"\\{byte:02X}" for byte in range(256)]


class Word(NamedTuple):
    kind: str
    text: str

    def __str__(self) -> str:
        return " ".join(self)


Operand: TypeAlias = Word | int | float


def word(given: Operand) -> Word:
    if isinstance(given, Word):
        return given
    if isinstance(given, bool):
        return Word(BOOL, "true" if given else "false")
    if isinstance(given, int):
        assert -(1 << 63) <= given < 1 << 64, given
        return Word(INT, str(given - (1 << 64) if given >> 63 > 0 else given))
    return Word(FLOAT, "0x" + struct.pack(">d", given).hex().upper())


def _result_type(kinds: Sequence[str]) -> str:
    return "void" if not kinds else kinds[0] if len(kinds) == 1 else "{" + ", ".join(kinds) + "}"


class Module:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._waiting: list[tuple[Function, Callable[[Function], None] | None, str]] = []
        self._declared: set[str] = set()
        self._tables: dict[bytes, Word] = {}
        self.functions: dict[Hashable, Function] = {}

    def add(self, text: str) -> None:
        self._parts.append(text)

    def declare(self, line: str) -> None:
        if line not in self._declared:
            self._declared.add(line)
            self.add(line)

    def table(self, data: bytes) -> Word:
        """Return the address of constant bytes."""
        if data not in self._tables:
            name, size = f"@table{len(self._tables)}", len(data) + PADDING
            text = "".join(map(_ESCAPES.__getitem__, data + bytes(PADDING)))
            self.add(f'{name} = private constant [{size} x i8] c"{text}", align 8')
            self._tables[data] = Word(INT, f"ptrtoint (ptr {name} to i64)")
        return self._tables[data]

    def function(
        self,
        key: Hashable,
        name: str,
        parameters: Sequence[str],
        results: Sequence[str],
        write: "Callable[[Function], None]",
        attributes: str = "",
        at_once: bool = False,
    ) -> "Function":
        """Return the function known by `key`. `write` fills it in `at_once`, or when the text is needed."""
        if key not in self.functions:
            made = Function(self, f'@"{name}.{len(self.functions)}"', parameters, results)
            self.functions[key] = made
            if at_once:
                write(made)
            self._waiting.append((made, None if at_once else write, attributes))
        return self.functions[key]

    def outline(self) -> Hashable:
        """Return what determines the text, without the time that writing the waiting functions takes."""
        keys = {function: key for key, function in self.functions.items()}
        functions = (
            (f.name, keys[f] if write else (*f.parameters, f.results, *f._allocations, *f._lines), attributes)
            for f, write, attributes in self._waiting
        )
        return *self._parts, *functions

    def text(self) -> str:
        # The list grows as it is read.
        for function, write, _ in self._waiting:
            if write:
                write(function)
        for function, _, attributes in self._waiting:
            self.add(function.text(attributes))
        self._waiting.clear()
        return "\n".join(self._parts)


class Function:
    """A function being written. Code after a jump or a return is allowed, and is never reached."""

    def __init__(self, module: Module, name: str, parameters: Sequence[str], results: Sequence[str]) -> None:
        self.module, self.name, self.results = module, name, tuple(results)
        self.parameters = [Word(kind, f"%p{index}") for index, kind in enumerate(parameters)]
        self.context = Word(INT, "%context")
        self.reachable = True
        self.callers = 0
        self._allocations: list[str] = []
        self._lines: list[str] = []
        self._targets: set[str] = set()
        self._fixed: set[str] = set()
        self._open = True
        self._has_fall = self._has_large_stack = False
        self._count = 0

    def text(self, attributes: str) -> str:
        if self._open:
            self.end("unreachable")
        if self._has_large_stack:
            attributes = "noinline"  # Or a function that calls itself would take that much at each level.
        elif attributes == EITHER:
            attributes = "alwaysinline" if self.callers == 1 or len(self._lines) < _SHORT else ""
        parameters = ", ".join(map(str, [self.context, *self.parameters]))
        head = (
            f"define internal {_result_type(self.results)} {self.name}({parameters}) nounwind {attributes} {{"
        )
        return "\n".join([head, *self._allocations, *self._lines, "}"])

    def do(self, instruction: str) -> None:
        if not self._open:
            self.place(self.label())
        self._lines.append(instruction)

    def let(self, kind: str, instruction: str) -> Word:
        self._count += 1
        name = f"%v{self._count}"
        self.do(f"{name} = {instruction}")
        return Word(kind, name)

    # Control

    def label(self) -> str:
        self._count += 1
        return f"b{self._count}"

    def place(self, label: str) -> None:
        if self._open:
            self.jump(label)
        self._lines.append(f"{label}:")
        self._open, self.reachable = True, label in self._targets

    def end(self, instruction: str, *targets: str) -> None:
        self.do(instruction)
        if self.reachable:
            self._targets.update(targets)
        self._open = self.reachable = False

    def jump(self, label: str) -> None:
        self.end(f"br label %{label}", label)

    def branch(self, condition: Operand, yes: str, no: str) -> None:
        test = self.truth(condition)
        if test.text in ("true", "false"):
            self.jump(yes if test.text == "true" else no)
        else:
            self.end(f"br {test}, label %{yes}, label %{no}", yes, no)

    def jump_if(self, condition: Operand, label: str) -> None:
        self.branch(condition, label, rest := self.label())
        self.place(rest)

    @contextmanager
    def when(self, condition: Operand) -> Iterator[None]:
        yes, rest = self.label(), self.label()
        self.branch(condition, yes, rest)
        self.place(yes)
        yield
        self.place(rest)

    def leave(self, values: Sequence[Operand] = ()) -> None:
        words, kind = list(map(word, values)), _result_type(self.results)
        if len(words) > 1:
            packed = Word(kind, "poison")
            for index, field in enumerate(words):
                packed = self.let(kind, f"insertvalue {packed}, {field}, {index}")
            words = [packed]
        self.end(f"ret {words[0]}" if words else "ret void")

    def fall_back(self, reason: int = 1) -> None:
        """Abandon the call that Python made, from any depth."""

        def write(f: Function) -> None:
            f.store(f.binary("+", f.context, REASON), f.parameters[0])
            f.module.declare("declare void @_longjmp(ptr, i32) noreturn")
            f.do(f"call void @_longjmp({f.pointer(f.binary('+', f.context, JUMP_BUFFER))}, i32 1)")

        self.call(
            self.module.function("fall back", "fall_back", [INT], [], write, "cold noinline noreturn"), reason
        )
        self.end("unreachable")

    def fall_back_if(self, condition: Operand) -> None:
        """All such tests in a function share one block, which keeps the code small."""
        if not self._has_fall:
            self._has_fall = True
            self.branch(condition, "fall", rest := self.label())
            self.place("fall")
            self.fall_back()
            self.place(rest)
        else:
            self.jump_if(condition, "fall")

    # Calls

    def call(self, callee: "Function", *arguments: Operand) -> list[Word]:
        words = list(map(word, arguments))
        given, wanted = [w.kind for w in words], [p.kind for p in callee.parameters]
        assert given == wanted, f"{callee.name} takes {wanted}, not {given}"
        callee.callers += 1
        return self._call(callee.name, callee.results, [self.context, *words])

    def external(self, name: str, results: Sequence[str], *arguments: Operand) -> list[Word]:
        """Call one of LLVM's intrinsics, or a function of the C library."""
        words = list(map(word, arguments))
        # LLVM would put its own idea of `pow` or `log` in place of the one that Python calls.
        exact = " nobuiltin" if FLOAT in results and not name.startswith("llvm.") else ""
        self.module.declare(
            f"declare {_result_type(results)} @{name}({', '.join(w.kind for w in words)}){exact}"
        )
        return self._call(f"@{name}", results, words)

    def forward(self, name: str) -> None:
        """Make this function call the routine of that name, which is compiled when that first happens."""
        slot = Word("ptr", f'@"address of {name}"')
        self.module.declare(f"{slot.text} = internal global i64 0")
        with self.when(self.compare("==", self.let(INT, f"load i64, {slot}"), 0)):
            resolver = self.pointer(self.load(self.binary("+", self.context, RESOLVER)))
            (found,) = self._call(resolver.text, [INT], [self.module.table(name.encode())])
            self.fall_back_if(self.compare("==", found, 0))
            self.do(f"store {found}, {slot}")
        callee = self.pointer(self.let(INT, f"load i64, {slot}"))
        self.leave(self._call(callee.text, self.results, [self.context, *self.parameters]))

    def _call(self, name: str, results: Sequence[str], words: Sequence[Word]) -> list[Word]:
        kind = _result_type(results)
        instruction = f"call {kind} {name}({', '.join(map(str, words))})"
        if not results:
            self.do(instruction)
            return []
        packed = self.let(kind, instruction)
        if len(results) == 1:
            return [packed]
        return [self.let(field, f"extractvalue {packed}, {index}") for index, field in enumerate(results)]

    # Memory

    def variable(self, kind: str) -> Word:
        """Return a place for `get` and `set`, which LLVM turns into a register."""
        self._count += 1
        self._allocations.append(f"%v{self._count} = alloca {kind}, align 8")
        return Word(kind, f"%v{self._count}")

    def fixed(self, *offsets: int) -> Word:
        """Follow offsets from the context to a word that does not change. It is read once, on entry."""
        if not offsets:
            return self.context
        name = "%fixed." + ".".join(map(str, offsets))
        if name not in self._fixed:
            self._fixed.add(name)
            base = self.fixed(*offsets[:-1])
            self._allocations += [
                f"{name}.sum = add {base}, {offsets[-1]}",
                f"{name}.at = inttoptr i64 {name}.sum to ptr",
                f"{name} = load i64, ptr {name}.at",
            ]
        return Word(INT, name)

    def get(self, variable: Word) -> Word:
        return self.let(variable.kind, f"load {variable.kind}, ptr {variable.text}")

    def set(self, variable: Word, value: Operand) -> None:
        given = word(value)
        assert given.kind == variable.kind, f"a variable of {variable.kind} is given {given.kind}"
        self.do(f"store {given}, ptr {variable.text}")

    def stack(self, size: int) -> Word:
        self._has_large_stack |= size > 4096
        return self.let(INT, f"ptrtoint ptr {self.variable(f'[{size + PADDING} x i8]').text} to i64")

    def pointer(self, address: Operand) -> Word:
        return self.let("ptr", f"inttoptr {word(address)} to ptr")

    def load(self, address: Operand, kind: str = INT) -> Word:
        return self.let(kind, f"load {kind}, {self.pointer(address)}, align 1")

    def store(self, address: Operand, value: Operand) -> None:
        self.do(f"store {word(value)}, {self.pointer(address)}, align 1")

    # Arithmetic

    def cast(self, how: str, value: Operand, kind: str) -> Word:
        return self.let(kind, f"{how} {word(value)} to {kind}")

    def number(self, value: Operand) -> Word:
        given = word(value)
        if given.text in ("true", "false"):
            return word(int(given.text == "true"))
        return self.cast("zext", given, INT) if given.kind == BOOL else given

    def truth(self, value: Operand) -> Word:
        given = word(value)
        return given if given.kind == BOOL else self.compare("!=", given, 0 if given.kind == INT else 0.0)

    def negation(self, value: Operand) -> Word:
        test = self.truth(value)
        return word(test.text == "false") if test.text in ("true", "false") else self.binary("^", test, True)

    def select(self, condition: Operand, yes: Operand, no: Operand) -> Word:
        return self.let(word(yes).kind, f"select {self.truth(condition)}, {word(yes)}, {word(no)}")

    def binary(self, operator: str, left: Operand, right: Operand) -> Word:
        """Integers wrap around, `//` and `%` round toward zero, and shifts count modulo 64."""
        a, b = word(left), word(right)
        if not (a.kind == b.kind == BOOL and operator in "&|^"):
            a, b = self.number(a), self.number(b)
        assert a.kind == b.kind, f"{a.kind} {operator} {b.kind}"
        if operator == "+" and b.text == "0":
            return a
        if operator in ("<<", ">>"):
            b = word(int(b.text) & 63) if b.text.isdigit() else self.binary("&", b, 63)
        name = (_FLOAT_OPERATIONS if a.kind == FLOAT else _INT_OPERATIONS)[operator]
        return self.let(a.kind, f"{name} {a}, {b.text}")

    def compare(self, operator: str, left: Operand, right: Operand) -> Word:
        a, b = self.number(left), self.number(right)
        assert a.kind == b.kind, f"{a.kind} {operator} {b.kind}"
        test = f"fcmp {_FLOAT_TESTS[operator]}" if a.kind == FLOAT else f"icmp {_INT_TESTS[operator]}"
        return self.let(BOOL, f"{test} {a}, {b.text}")
