"""What a row of the matrix is: an input, a pipeline and peers, and how their outputs are compared."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable

import harness
from matrix import data, engines

# A peer's work is SQL over `input` for DuckDB, a function of the rows and `polars` for Polars, and a function of the
# table and `pyarrow.compute` for pyarrow. None leaves the rows as they are.
EVERY_PEER = {"DuckDB": None, "Polars": None, "pyarrow": None}
NO_PYARROW = {"DuckDB": None, "Polars": None}
NO_DUCKDB = {"Polars": None, "pyarrow": None}


@dataclasses.dataclass(frozen=True)
class Output:
    sink: dict
    file: str = "out.parquet"  # what a peer writes
    ours: str = ""  # what Kakehi writes, if that differs
    show: tuple[str, ...] = ()  # or the arguments with which `kakehi show` prints it
    encoding: str = ""  # iconv's name
    durable: bool = True
    note: str = ""  # how a peer's output differs


def to_file(name, iconv="", **keys):
    return Output({"file": {"path": name, **keys}}, name, encoding=iconv)


def to_table(**keys):
    return Output({"bigquery": {"table": "bench.output", **keys}}, show=("bigquery", "bench.output"), note="to Parquet")


def to_collection(**keys):
    sink = {"collection": "output", "id": "device", "ramp_up": False, **keys}
    return Output({"firestore": sink}, show=("firestore", "output"), note="to Parquet")


PARQUET = to_file("out.parquet")
FOLDER = Output({"file": {"path": "out/", "format": "parquet"}}, ours="out/part-*.parquet")


@dataclasses.dataclass
class Row:
    """A load from a file. Other kinds of row override its methods."""

    input: data.Input
    peers: dict = dataclasses.field(default_factory=lambda: EVERY_PEER)
    output: Output = PARQUET
    steps: list = dataclasses.field(default_factory=list)
    source: dict = dataclasses.field(default_factory=dict)  # further keys of the source
    declares: bool = True  # a schema, which Parquet can do without
    flags: tuple[str, ...] = ()
    command: Callable[[], list[str]] = lambda: [harness.KAKEHI, "run"]
    name: str = ""

    def scaled(self, scale):
        return dataclasses.replace(self, input=self.input.scaled(scale))

    def describe(self):
        return self.input.describe()

    def pipeline(self):
        keys = {"format": "lines"} if self.input.format == "log" else {"schema": self.input.schema()} if self.declares else {}
        if self.input.format == "csv":
            keys["nulls"] = [""]  # as the peers read an empty cell
        source = {"file": {"path": str(self.input.path()), **keys, **self.source}}
        return {"source": source, "steps": self.steps, "sinks": [self.output.sink]}

    def tool(self, name, command, **keys):
        return harness.Tool(name, command, home=f"matrix/{self.name}", **keys)

    def kakehi(self, name="Kakehi"):
        return self.tool(name, [*self.command(), "pipeline.yaml", *self.flags], files=harness.kakehi(self.pipeline()).files)

    def rivals(self):
        def peer(name):
            command = [sys.executable, "-m", "matrix", self.name, name, str(self.argument())]
            return self.tool(name, command, variant=self.output.note, times_itself=True, env={"PYTHONPATH": str(harness.BENCH)})

        return [peer(name) for name in self.peers]

    def argument(self):
        return self.input.path()

    def job(self, peer):
        """Starts a peer in this process, and returns its work as a function of that argument."""
        return engines.ENGINES[peer](self.input, self.peers[peer], self.output)

    def synced(self):
        """Returns the files that a peer must make durable."""
        return [self.output.file] if self.output.durable else []

    def prepare(self, tool):
        """Leaves in the tool's folder what must be there before it runs."""

    @contextlib.contextmanager
    def ready(self, tool):
        """Sets up one run of the tool, outside the timing."""
        tool.clear()
        self.prepare(tool)
        yield

    def run(self, tool, collect=False):
        with self.ready(tool):
            measure = tool.finish(tool.launch())
            if collect:
                self.collect(tool)
            return measure

    def collect(self, tool):
        """Brings into the tool's folder any output that is not a file."""
        if self.output.show and tool.name == "Kakehi":
            tool.show(*self.output.show, "--local" if "--local" in self.flags else "--project=bench")

    def result(self, tool):
        """Returns a query of what the tool left."""
        if tool.times_itself:
            return self.reading(tool.folder / self.output.file)
        if self.output.show:
            return self.shown(tool.folder / "shown.jsonl")
        return self.reading(tool.folder / (self.output.ours or self.output.file))

    def reading(self, path):
        written = self.input.but(format=path.suffix[1:])
        return written.query(harness.apart(in_utf8, path, self.output.encoding) if self.output.encoding else path)

    def shown(self, path):
        key = self.output.sink.get("firestore", {}).get("id")
        columns = {"_id" if name == key else name: kind for name, kind in self.input.columns.items()}
        query = self.input.but(format="jsonl", columns=columns).query(path)
        return f"SELECT * RENAME (_id AS {key}) {query}" if key else query

    def check(self, tools):
        self.agree({tool.folder: self.result(tool) for tool in tools})

    @staticmethod
    def agree(queries):
        """Stops unless the first query has rows, and each other has the same types and cells."""
        (first, ours), *others = zip(queries, harness.apart(fingerprints, list(queries.values())))
        if ours[1] == 0:
            sys.exit(f"{first} has no rows")
        for place, found in others:
            harness.expect(f"{place}, against {first}", found, ours)

    def remark(self, ours, peer):
        """Returns what the ratios leave unsaid."""
        return ""


def fingerprints(queries):
    return [harness.fingerprint(query) for query in queries]


def in_utf8(path, encoding):
    copy = path.with_suffix(".utf8")
    copy.write_bytes(path.read_bytes().decode(encoding).encode())
    return copy
