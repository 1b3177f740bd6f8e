"""The rows of the matrix. Unless it says otherwise, a row loads its input into one Parquet file."""

import dataclasses

import harness
import installs
from matrix.commands import Brief, Check, Example, Init, Preview, Replay, Show
from matrix.data import ARTICLES, DEVICES, HOT, LOG, ORDERS, REGISTER, REVIEWS, SALES, SALES_JSON, SALES_PARQUET, SPARSE, SPOILED, SURVEY
from matrix.loads import Counting, Printing, Rejecting, Upserting, tenfold
from matrix.row import EVERY_PEER, FOLDER, NO_DUCKDB, NO_PYARROW, Output, Row, to_collection, to_file, to_table
from matrix.served import Bucket, Draining, Sending, Served, Streaming, to_topic

ERA_STARTS = {"昭和": 1925, "平成": 1988, "令和": 2018}  # the year before each one's first


def eras_in_sql(column):
    start = " ".join(f"WHEN starts_with({column}, '{era}') THEN {year}" for era, year in ERA_STARTS.items())
    year = f"CASE {start} END + replace(split_part({column}, '年', 1)[3:], '元', '1')::INT"
    rest = f"split_part({column}, '年', 2)"
    return f"make_date({year}, split_part({rest}, '月', 1)::INT, replace(split_part({rest}, '月', 2), '日', '')::INT) AS {column}"


def eras_in_polars(rows, pl):
    """Reads each distinct spelling once."""

    def dates(texts):
        distinct = texts.unique()
        parts = distinct.str.replace("元", "1").str.extract_groups(r"(..)(\d+)年(\d+)月(\d+)日").struct.unnest()
        year, month, day = (pl.col(name).cast(pl.Int32) for name in "234")
        return texts.replace_strict(distinct, parts.select(pl.date(pl.col("1").replace_strict(ERA_STARTS) + year, month, day)).to_series())

    return rows.collect().with_columns(pl.col("born", "joined").map_batches(dates, pl.Date)).lazy()


def sift_in_polars(rows, pl):
    typed = {"quantity": pl.col("quantity").cast(pl.Int64, strict=False), "due": pl.col("due").str.to_date("%F", strict=False)}
    good = typed["quantity"].is_not_null() & typed["due"].is_not_null()
    return {"out.parquet": rows.with_columns(**typed).drop_nulls(list(typed)), "rejects.jsonl": rows.filter(~good)}


GOOD = "try_cast(quantity AS BIGINT) IS NOT NULL AND try_cast(due AS DATE) IS NOT NULL"
SIFT_IN_SQL = {
    "out.parquet": f"SELECT * REPLACE (quantity::BIGINT AS quantity, due::DATE AS due) FROM input WHERE {GOOD}",
    "rejects.jsonl": f"FROM input WHERE NOT ({GOOD})",
}

FILES = {
    "csv": Row(SALES),
    "json": Row(SALES_JSON),
    "parquet": Row(SALES_PARQUET),
    "lines": Row(LOG),
    "csv-gzip": Row(SALES.but(packing="gz")),
    "json-gzip": Row(SALES_JSON.but(rows=300_000, packing="gz")),
    "csv-zip": Row(SALES.but(packing="zip", files=8), NO_DUCKDB),
    "small-files": Row(SALES.but(rows=100_000, files=10_000), NO_DUCKDB),
    "500-columns": Row(SURVEY),
    "long-cells": Row(ARTICLES),
    "utf8": Row(REVIEWS),
    "era-dates": Row(REGISTER, {"DuckDB": f"SELECT id, {eras_in_sql('born')}, {eras_in_sql('joined')} FROM input", "Polars": eras_in_polars}),
    "sparse-json": Row(SPARSE),
    "nested-json": Row(ORDERS),
    "bad-rows": Rejecting(SPOILED, {"DuckDB": SIFT_IN_SQL, "Polars": sift_in_polars}),
    "watch": Row(SALES.but(files=200), output=FOLDER, source={"watch": True, "settle": "1ms"}, flags=("--drain",)),
    "gs": Bucket(SALES, NO_DUCKDB, reads="storage"),
    "to-csv": Row(SALES_PARQUET, output=to_file("out.csv")),
    "to-shift-jis": Row(SALES_PARQUET.but(rows=500_000), output=to_file("out.csv", "CP932", encoding="shift_jis")),
    "to-json": Row(SALES_PARQUET, NO_PYARROW, to_file("out.jsonl")),
    "to-nested-json": Row(ORDERS.but(format="parquet", rows=500_000), NO_PYARROW, to_file("out.jsonl")),
}

KEPT = ["id", "sold_at", "price"]
DROPPED = ["email", "remark", "price"]
RENAMED = {"id": "sale_id", "city": "town"}
DOMAIN = {
    "DuckDB": "SELECT *, split_part(email, '@', 2) AS domain FROM input",
    "Polars": lambda rows, pl: rows.with_columns(domain=pl.col("email").str.split_exact("@", 1).struct[1]),
    "pyarrow": lambda rows, pc: rows.append_column("domain", pc.list_element(pc.split_pattern(rows["email"], "@", max_splits=1), 1)),
}

STEPS = {
    "set-numbers": Row(
        SALES,
        steps=[{"set": {"total": "price * quantity", "scaled": "score * 1.5 + 2", "size": 'quantity >= 10 ? "bulk" : "single"'}}],
        peers={
            "DuckDB": "SELECT *, price * quantity AS total, score * 1.5 + 2 AS scaled, if(quantity >= 10, 'bulk', 'single') AS size FROM input",
            "Polars": lambda rows, pl: rows.with_columns(
                total=pl.col("price") * pl.col("quantity"),
                scaled=pl.col("score") * 1.5 + 2,
                size=pl.when(pl.col("quantity") >= 10).then(pl.lit("bulk")).otherwise(pl.lit("single")),
            ),
        },
    ),
    "set-text": Row(
        SALES,
        steps=[{"set": {"label": 'upper(account[0:6]) + "/" + city', "user": 'regexExtract(email, "^([a-z]+)[.]")', "letters": "len(remark)"}}],
        peers={
            "DuckDB": "SELECT *, upper(account[:6]) || '/' || city AS label, regexp_extract(email, '^([a-z]+)[.]', 1) AS user, "
            "length(remark) AS letters FROM input",
            "Polars": lambda rows, pl: rows.with_columns(
                label=pl.col("account").str.head(6).str.to_uppercase() + "/" + pl.col("city"),
                user=pl.col("email").str.extract("^([a-z]+)[.]"),
                letters=pl.col("remark").str.len_chars().cast(pl.Int64),
            ),
        },
    ),
    "set-dates": Row(
        SALES,
        steps=[{"set": {"day": 'date(sold_at, "Asia/Tokyo")', "days": 'dateDiff(due, day, "day")', "month": 'formatTime(due, "%Y/%m")'}}],
        peers={
            "DuckDB": "SELECT *, (sold_at AT TIME ZONE 'Asia/Tokyo')::DATE AS day, due - day AS days, strftime(due, '%Y/%m') AS month FROM input",
            "Polars": lambda rows, pl: rows.with_columns(day=pl.col("sold_at").dt.convert_time_zone("Asia/Tokyo").dt.date()).with_columns(
                days=(pl.col("due") - pl.col("day")).dt.total_days(), month=pl.col("due").dt.strftime("%Y/%m")
            ),
        },
    ),
    "set-lists": Row(
        ORDERS,
        steps=[{"set": {"city": "buyer.address.city", "units": "sum(items, .quantity)", "labels": 'join(tags, ",")'}}],
        peers={
            "DuckDB": "SELECT *, buyer.address.city AS city, list_sum([item.quantity FOR item IN items])::BIGINT AS units, "
            "array_to_string(tags, ',') AS labels FROM input",
            "Polars": lambda rows, pl: rows.with_columns(
                city=pl.col("buyer").struct["address"].struct["city"],
                units=pl.col("items").list.eval(pl.element().struct["quantity"]).list.sum(),
                labels=pl.col("tags").list.join(","),
            ),
        },
    ),
    "filter": Row(
        SALES,
        steps=[{"filter": 'paid && quantity > 5 && email endsWith ".com"'}],
        peers={
            "DuckDB": "FROM input WHERE paid AND quantity > 5 AND ends_with(email, '.com')",
            "Polars": lambda rows, pl: rows.filter("paid", pl.col("quantity") > 5, pl.col("email").str.ends_with(".com")),
            "pyarrow": lambda rows, pc: rows.filter(pc.field("paid") & (pc.field("quantity") > 5) & pc.ends_with(pc.field("email"), ".com")),
        },
    ),
    "select": Row(SALES, {"DuckDB": f"SELECT {', '.join(KEPT)} FROM input", "Polars": lambda rows, _: rows.select(KEPT)}, steps=[{"select": KEPT}]),
    "drop": Row(
        SALES_PARQUET,
        {"DuckDB": f"SELECT * EXCLUDE ({', '.join(DROPPED)}) FROM input", "Polars": lambda rows, _: rows.drop(DROPPED)},
        steps=[{"drop": DROPPED}],
        declares=False,
    ),
    "rename": Row(
        SALES,
        steps=[{"rename": RENAMED}],
        peers={
            "DuckDB": "SELECT * RENAME (id AS sale_id, city AS town) FROM input",
            "Polars": lambda rows, _: rows.rename(RENAMED),
            "pyarrow": lambda rows, _: rows.rename_columns(RENAMED),
        },
    ),
    "go-step": Row(SALES, DOMAIN, steps=[{"domain": {"of": "email"}}], command=lambda: [installs.program(), "run"]),
}

NEWEST_IN_SQL = "SELECT device, max(version) AS version, arg_max(seen_at, version) AS seen_at, arg_max(level, version) AS level FROM {} GROUP BY device"


def newest_in_polars(rows, pl):
    return rows.group_by("device").agg(pl.col("version").max(), pl.col("seen_at", "level").max_by("version"))


NEWEST = {"DuckDB": NEWEST_IN_SQL.format("input"), "Polars": newest_in_polars}
UPSERT = {
    "DuckDB": NEWEST_IN_SQL.format("(FROM input UNION ALL FROM 'old.parquet')"),
    "Polars": lambda rows, pl: newest_in_polars(pl.concat([rows, pl.scan_parquet("old.parquet")]), pl),
}
BY_DEVICE = to_table(write="upsert", key="device", newest_by="version")
CONSOLE = Output({"console": {"rows": 10**9, "truncate": False}}, "out.csv", durable=False, note="to CSV")
LOCAL = ("--local",)
MESSAGES = LOG.but(rows=500_000)
RATE = LOG.but(rows=20_000_000)

SERVICES = {
    "bigquery-load": Served(SALES.but(rows=250_000), output=to_table()),
    "bigquery-local": Row(SALES.but(rows=250_000), output=to_table(), flags=LOCAL),
    "bigquery-upsert": Upserting(DEVICES.but(rows=100_000), UPSERT, BY_DEVICE, flags=LOCAL),
    "bigquery-stream": Streaming(SALES_JSON.but(rows=200_000), output=to_table(), reads="kafka"),
    "bigquery-stream-upsert": Streaming(DEVICES.but(rows=200_000, format="jsonl"), output=BY_DEVICE, reads="kafka"),
    "firestore": Sending(DEVICES.but(rows=100_000), output=to_collection()),
    "million-ids": Row(DEVICES, NEWEST, to_collection(newest_by="version"), flags=LOCAL),
    "hot-id": Row(HOT, NEWEST, to_collection(newest_by="version"), flags=LOCAL),
    **{f"from-{service}": Draining(MESSAGES, output=FOLDER, reads=service) for service in ("pubsub", "pubsublite", "kafka")},
    **{f"to-{service}": Sending(MESSAGES, output=to_topic(service)) for service in ("pubsub", "pubsublite", "kafka")},
    "rate": Counting(RATE, NO_PYARROW, FOLDER),
    "console": Printing(DEVICES.but(rows=500_000), output=CONSOLE),
}

HOSTS = {
    "go-api": Row(SALES, command=lambda: [installs.program(), "embed"]),
    "prism-load": Row(SALES, output=FOLDER, flags=("--runner=prism",)),
    "prism-stream": Counting(RATE, NO_PYARROW, FOLDER, flags=("--runner=prism",)),
}

PRINTED = Output({"console": {}}, "out.jsonl", durable=False)
TYPES = Output({}, "types.txt", durable=False)
FIRST_ROWS = {"DuckDB": "FROM input LIMIT 20", "Polars": lambda rows, _: rows.head(20)}


def printed(output):
    return dataclasses.replace(output, file="out.jsonl", durable=False, note="from Parquet")


COMMANDS = {
    "show-table": Show(SALES_PARQUET.but(rows=250_000), NO_PYARROW, printed(to_table())),
    "show-collection": Show(DEVICES.but(rows=100_000, format="parquet"), NO_PYARROW, printed(to_collection())),
    "init-csv": Init(SALES, EVERY_PEER, TYPES),
    "init-json": Init(SALES_JSON.but(rows=300_000), {"DuckDB": None}, TYPES),
    "replay": Replay(SALES.but(rows=50_000), output=FOLDER),
    "preview": Preview(SALES, FIRST_ROWS, PRINTED, flags=("--json",), command=lambda: [harness.KAKEHI, "preview"]),
    "check": Check(SALES, command=lambda: [harness.KAKEHI, "check"]),
    "three-rows": Brief(SALES.but(rows=3)),
    "first-example": Example(SALES),
}

GROWTH = {
    "csv-10x": tenfold(Row)(SALES.but(rows=2_000_000)),
    "json-10x": tenfold(Row)(SALES_JSON.but(rows=1_500_000)),
    "stream-10x": tenfold(Draining)(DEVICES.but(rows=2_000_000, format="jsonl"), output=FOLDER, reads="kafka"),
}

ROWS = {name: dataclasses.replace(row, name=name) for name, row in (FILES | STEPS | SERVICES | HOSTS | COMMANDS | GROWTH).items()}
