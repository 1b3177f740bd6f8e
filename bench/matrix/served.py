"""Rows that need the rig's test servers, which are fresh for each run, and whose CPU time is left out."""

import contextlib
import dataclasses
import os
import urllib.request

import harness
import installs
from matrix.row import Output, Row

BARE = "Bare client"
LOCATION = {"location": "us-central1-a"}
BROKERS = {"brokers": "${env:KAFKA_BROKERS}"}
SUBSCRIPTIONS = {"pubsub": {"subscription": "input"}, "pubsublite": {"subscription": "input", **LOCATION}, "kafka": {"topic": "input", **BROKERS}}
TOPICS = {"pubsub": {"topic": "output"}, "pubsublite": {"topic": "output", **LOCATION}, "kafka": {"topic": "output", **BROKERS}}


def to_topic(service):
    return Output({service: TOPICS[service]})


@dataclasses.dataclass
class Served(Row):
    """Reads from a service where the input is waiting, or writes to one, or both."""

    reads: str = "file"
    flags: tuple[str, ...] = ("--project=bench",)
    seen: dict = dataclasses.field(default_factory=dict)  # what the servers saw of each tool's last run

    @property
    def writes(self):
        return next(iter(self.output.sink))

    @contextlib.contextmanager
    def ready(self, tool):
        with super().ready(tool), harness.Server([installs.rig(), "cloud", self.reads, self.writes, str(self.input.path())]) as server:
            tool.env |= server.hear()
            yield
            self.seen[tool.name] = server.last_word()

    def run(self, tool, collect=False):
        measure = super().run(tool, collect)
        finished = self.seen[tool.name]["finished"]
        if finished:
            measure.wall = min(measure.wall, finished - tool.started)
        if tool.name == BARE:
            start = self.tool("Its start-up", [installs.rig(), "nothing"]).run()
            measure.wall, measure.cpu = measure.wall - start.wall, measure.cpu - start.cpu
        return measure


class Bucket(Served):
    """Reads an object and writes another. The peers fetch and store each in one plain request."""

    OBJECTS = "/storage/v1/b/bench/o"

    def pipeline(self):
        pipeline = super().pipeline()
        pipeline["source"]["file"]["path"] = "gs://bench/input"
        return pipeline | {"sinks": [{"file": {"path": f"gs://bench/{self.output.file}"}}]}

    def synced(self):
        return []

    def job(self, peer):
        convert = super().job(peer)

        def run(_):
            convert(self.request(os.environ, f"/download{self.OBJECTS}/input?alt=media"))
            with open(self.output.file, "rb") as file:
                self.request(os.environ, f"/upload{self.OBJECTS}?uploadType=media&name={self.output.file}", file.read())

        return run

    def collect(self, tool):
        harness.apart(self.download, tool.env, self.output.file, tool.folder)

    @classmethod
    def download(cls, env, name, folder):
        (folder / name).write_bytes(cls.request(env, f"/download{cls.OBJECTS}/{name}?alt=media"))

    @staticmethod
    def request(env, path, body=None):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(env["STORAGE_EMULATOR_HOST"] + path, body) as reply:
            return reply.read()


@dataclasses.dataclass
class Draining(Served):
    """Drains a backlog of the input's lines. The baseline only receives them, and ends when it has them all."""

    flags: tuple[str, ...] = ("--project=bench", "--drain")

    def pipeline(self):
        keys = {"format": "text"} if self.input.format == "log" else {"format": "json", "schema": self.input.schema()}
        return super().pipeline() | {"source": {self.reads: SUBSCRIPTIONS[self.reads] | keys}}

    def rivals(self):
        return [self.tool(BARE, [installs.rig(), f"from-{self.reads}", str(self.input.rows)], variant="only receiving")]

    def result(self, tool):
        return self.input.query(self.input.path()) if tool.name == BARE else super().result(tool)


class Streaming(Draining):
    """The baseline is the same stream with a filter that no row passes."""

    def rivals(self):
        return [dataclasses.replace(self, steps=[{"filter": "false"}], flags=(*self.flags, "--json")).kakehi("Decoding alone")]

    def result(self, tool):
        if tool.name == "Kakehi":
            return super().result(tool)
        harness.expect(f"rows that were filtered in {tool.folder}", tool.printed()["filtered"], self.input.rows)
        return self.input.query(self.input.path())


class Sending(Served):
    """Sends each line as a message, or each row as a document, and so does the baseline."""

    def rivals(self):
        return [self.tool(BARE, [installs.rig(), f"to-{self.writes}", str(self.input.path())])]

    def collect(self, tool):
        if self.output.show:
            tool.show(*self.output.show, *self.flags)

    def check(self, tools):
        if self.output.show:
            return super().check(tools)
        ours, bare = (self.seen[tool.name] for tool in tools)
        harness.expect("Kakehi's topic", ours, bare | {"messages": self.input.rows})
