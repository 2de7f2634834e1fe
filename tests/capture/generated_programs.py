"""Small random MindSpore programs, with branches, loops, writes and gradients.

Every tensor has the shape (2, 3), and values are kept small, so any statement fits anywhere.
"""

import random

LOCALS = ("a", "b", "c")
WEIGHTS = ("self.u", "self.v")
UNARY = ("ops.tanh({})", "ops.sin({})", "-{}", "{} * 0.5", "ops.stop_gradient({})", "{}[::-1]")
UNARY += ("ops.gather({}, self.order, 0)",)
BINARY = ("{} + {}", "{} - {}", "{} * {}", "ops.maximum({}, {})", "{} + {}[0]", "{} * {}.mean()")
WRITES = (
    "{local} = ops.tanh({value})",
    "{local} += ops.sin({value})",
    "{local}[{row}] = ({value})[0]",
    "{local}[:, 1:] *= 0.5",
    "{local}[{row}][1] = 0.25",
    "row = {local}[{row}]\nrow[0] = 0.75\n{local} = {local} + row",
    "{weight} = ops.tanh({value})",
    "{weight}[{row}] = 0.5",
    "ops.assign({weight}, ops.sin({value}))",
    "ops.assign_add({weight}, ops.sin({value}) * 0.1)",
    "ops.ScatterAdd()({weight}, self.rows, ops.tanh({value}))",
    "ops.scatter_update({weight}, self.order[:1], ops.tanh({value})[:1])",
    "{local} = ops.tensor_scatter_update({weight}, self.order[:1, None], ({value})[:1])",
    "ops.assign({weight}, ops.gather({weight}, self.order, 0))",
    "ops.assign({weight}, {weight}[::-1, ::-1])",
    "{weight}[self.order] = ops.sin({value})",
    "{local} = self.u.value()\nops.assign(self.u, self.v)\nops.assign(self.v, {local})",
    "self.count += 1",
    "kept.append({value})",
    "{local} = ms.grad(lambda t: ops.sin(t) * {weight})({value})",
)
#: How the outermost Cell is called.
CALLS = (
    "net",
    "ms.value_and_grad(net, (0, 1), weights)",
    "ops.GradOperation(get_all=True, get_by_list=True)(net, weights)",
    "ms.grad(ms.grad(net), (0, 1))",
    "nn.TrainOneStepCell(net, nn.Momentum(weights, 0.01, 0.9))",
)
CELL = """
class {name}(nn.Cell):
    def __init__(self):
        super().__init__()
        self.u = ms.Parameter(rand({seed}, 2, 3))
        self.v = ms.Parameter(rand({seed} + 1, 2, 3))
        self.count = ms.Parameter(ms.Tensor(0, ms.int32), requires_grad=False)
        self.rows = ms.Tensor([1, 1], ms.int32)
        self.order = ms.Tensor([1, 0], ms.int32)
        self.children = nn.CellList([{children}])

    def construct(self, a, b):
        c = a * self.u + self.v
        kept = [b * 1]
{body}
        return ops.tanh(a + b * c) + kept[-1] * self.u
"""


class Body:
    """Writes the statements of one `construct`."""

    def __init__(self, chance, children):
        self.chance = chance
        self.children = children
        # A Cell that never looks at a value is captured whole, and both kinds are wanted.
        self.reads_values = chance.random() < 0.4

    def name(self):
        return self.chance.choice(LOCALS + WEIGHTS)

    def value(self):
        if self.chance.random() < 0.4:
            return self.chance.choice(UNARY).format(self.name())
        return self.chance.choice(BINARY).format(self.name(), self.name())

    def condition(self):
        if not self.reads_values:
            return self.chance.choice(["len(kept) % 2", "len(kept) < 3", "not self.training"])
        tests = [f"{self.name()}.sum() > {self.name()}[0, 0]", "self.count % 2 == 0"]
        form = self.chance.choice(["{0}", "{0}", "not {0}", "{0} and {1}", "{1} or {0}"])
        return form.format(*tests)

    def write(self):
        if self.children and self.chance.random() < 0.3:
            child = f"self.children[{self.chance.randrange(self.children)}]"
            return [f"{self.chance.choice(LOCALS)} = {child}({self.value()}, {self.value()})"]
        statement = self.chance.choice(WRITES).format(
            local=self.chance.choice(LOCALS),
            weight=self.chance.choice(WEIGHTS),
            value=self.value(),
            row=self.chance.choice([0, 1, -1]),
        )
        return statement.split("\n")

    def block(self, depth, in_loop, count=None):
        count = count or self.chance.randint(1, 2)
        return ["    " + line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        kinds = ["write", "if", "for", "while", "leave"]
        (kind,) = self.chance.choices(kinds, [6, 2, 1, 1, 1] if depth < 2 else [6, 0, 0, 0, 1])
        if kind == "if":
            yes, no = self.block(depth + 1, in_loop), self.block(depth + 1, in_loop)
            return [f"if {self.condition()}:", *yes, "else:", *no]
        if kind == "for":
            return [f"for _ in range({self.chance.randrange(3)}):", *self.block(depth + 1, True)]
        if kind == "while":
            counter, start = f"n{depth}", "ms.Tensor(0)" if self.reads_values else "0"
            head = [f"{counter} = {start}", f"while {counter} < 2:", f"    {counter} += 1"]
            return head + self.block(depth + 1, True)
        if kind == "leave" and depth:
            way = self.chance.choice(["break", "continue"]) if in_loop else f"return {self.value()}"
            return [f"if {self.condition()}:", f"    {way}"]
        return self.write()


def program(seed):
    """Source that defines `net` and `step`, given `rand`."""
    chance = random.Random(seed)
    children = [f"Child{i}" for i in range(chance.randrange(3))]
    parts = ["import ms2torch as ms", "from ms2torch import nn, ops"]
    parts.append(f"ms.set_context(mode={chance.randrange(2)})")
    for name in [*children, "Net"]:
        own = children if name == "Net" else []
        lines = Body(chance, len(own)).block(0, False, chance.randint(2, 4))
        parts.append(
            CELL.format(
                name=name,
                seed=chance.randrange(1000),
                children=", ".join(f"{child}()" for child in own),
                body="\n".join("    " + line for line in lines),
            )
        )
    parts += ["net = Net()", "weights = ms.ParameterTuple(net.trainable_params())"]
    return "\n".join([*parts, f"step = {chance.choice(CALLS)}", ""])
