"""Real databases to run exports in, each with a non-UTC time zone and a case-insensitive collation.

SQLite and DuckDB always run. Each of these environment variables adds another:

- EVOLVENT_POSTGRES, a connection string for psycopg. The server gets only a temporary table.
- EVOLVENT_MYSQL, PyMySQL's arguments, as in "host=127.0.0.1 port=3306 user=root database=test".
- EVOLVENT_SPARK=1 starts Spark in local mode, on loopback. It needs pyspark and Java.
- EVOLVENT_ZETASQL=1 runs the BigQuery dialect in ZetaSQL's reference evaluator, from the package
  zetasql.
"""

import atexit
import datetime
import functools
import math
import os
import sqlite3
import sys
import tempfile
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import duckdb

TYPES = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN", "M": "TIMESTAMP"}
TYPES["Z"] = "TIMESTAMPTZ"


@dataclass
class Database:
    """A connection. `types` has the SQL type for each dtype kind, and "Z" for zoned dates."""

    dialects: tuple
    connection: Any
    error: type
    text_type: str
    types: dict
    quote: str = '"'
    placeholder: str = "?"

    def __str__(self):
        return self.dialects[-1] or "default"

    def can_use_names(self, names):
        """Return whether the database can have columns with these `names`."""
        return True

    def load(self, table, **types):
        """Create the test table from `table`. `types` overrides the SQL type of named columns."""
        columns = {"position_": self.types["i"]}
        for name, dtype in table.dtypes.items():
            kind = "Z" if getattr(dtype, "tz", None) else dtype.kind
            columns[self.quote_name(name)] = types.get(name, self.types.get(kind, self.text_type))
        rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
        self.create_table(columns, [[i, *map(self.convert_value, r)] for i, r in enumerate(rows)])

    def select(self, expression):
        """Return the value of `expression` for each row of the test table."""
        rows = sorted(self.execute(f"SELECT position_, {expression} FROM evolvent_test"))
        return [float(value) if isinstance(value, Decimal) else value for _, value in rows]

    def quote_name(self, name):
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def convert_value(self, value):
        return str(value) if isinstance(value, datetime.date) else value

    def create_table(self, columns, rows):
        definitions = ", ".join(f"{name} {sql_type}" for name, sql_type in columns.items())
        placeholders = ", ".join([f"({', '.join([self.placeholder] * len(columns))})"] * len(rows))
        values = [value for row in rows for value in row]
        self.execute("DROP TABLE IF EXISTS evolvent_test")
        self.execute(f"CREATE TEMPORARY TABLE evolvent_test ({definitions})")
        self.execute(f"INSERT INTO evolvent_test VALUES {placeholders}", values)

    def execute(self, statement, *parameters):
        result = self.connection.execute(statement, *parameters)
        return result.fetchall() if result.description else []


class MySql(Database):
    def can_use_names(self, names):
        return all(name == name.rstrip() and max(name) < "\U00010000" for name in names)

    def convert_value(self, value):
        if isinstance(value, float) and math.isinf(value):
            return math.copysign(sys.float_info.max, value)
        is_zoned = getattr(value, "tzinfo", None)
        return super().convert_value(value.tz_convert(None) if is_zoned else value)

    def execute(self, statement, *parameters):
        with self.connection.cursor() as cursor:
            cursor.execute(statement, *parameters)
            return cursor.fetchall()


class Spark(Database):
    """Each value is cast from its text, which is in hexadecimal so that it needs no escaping."""

    def create_table(self, columns, rows):
        def format_cell(value, name):
            text = "NULL" if value is None else f"CAST(X'{str(value).encode().hex()}' AS STRING)"
            return f"CAST({text} AS {columns[name]})"

        cells = (", ".join(map(format_cell, row, columns, strict=True)) for row in rows)
        values = ", ".join(f"({row})" for row in cells)
        table = self.connection.sql(f"SELECT * FROM VALUES {values} AS t({', '.join(columns)})")
        table.createOrReplaceTempView("evolvent_test")

    def can_use_names(self, names):
        return not any("${" in name for name in names)

    def execute(self, statement):
        return self.connection.sql(statement).collect()


class ZetaSql(Database):
    """It stores no table, so each query defines one. `connection` evaluates a query."""

    def can_use_names(self, names):
        return not any(name.startswith("$") for name in names)

    def quote_name(self, name):
        return "`" + "".join(f"\\U{ord(character):08x}" for character in name) + "`"

    def create_table(self, columns, rows):
        def format_cell(value, name):
            text = "NULL" if value is None else self.quote_name(str(value)).replace("`", "'")
            return f"CAST({text} AS {columns[name]}) AS {name}"

        selects = (
            f"SELECT {', '.join(map(format_cell, row, columns, strict=True))}" for row in rows
        )
        self.definition = f"WITH evolvent_test AS ({' UNION ALL '.join(selects)})"

    def execute(self, statement):
        rows = self.connection(sql=f"{self.definition} {statement}").to_proto().content.table_data
        return [[next((v for _, v in c.ListFields()), None) for c in row.cell] for row in rows.row]


def connect_postgres(address):
    import psycopg

    server = psycopg.connect(address, autocommit=True)
    atexit.register(server.close)
    server.execute("SET TimeZone = 'Asia/Kolkata'")
    server.execute(
        "CREATE COLLATION pg_temp.case_insensitive "
        "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
    )
    # The default dialect's string functions fail under that collation.
    for dialect, text_type in (None, "TEXT"), ("postgres", "TEXT COLLATE pg_temp.case_insensitive"):
        yield Database((dialect,), server, psycopg.Error, text_type, TYPES, placeholder="%s")


def connect_mysql(address):
    import pymysql

    options = dict(pair.split("=") for pair in address.split())
    server = pymysql.connect(**options | {"port": int(options.get("port", 3306))}, autocommit=True)
    atexit.register(server.close)
    server.query("SET time_zone = '-07:00'")
    text_type = "TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci"
    types = TYPES | dict.fromkeys("MZ", "DATETIME(6)")
    yield MySql(("mysql",), server, pymysql.Error, text_type, types, "`", "%s")


def start_spark(_):
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.warehouse.dir": tempfile.gettempdir(),
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    atexit.register(session.stop)
    types = TYPES | {"f": "DOUBLE", "M": "TIMESTAMP_NTZ", "Z": "TIMESTAMP"}
    yield Spark(("spark",), session, PySparkException, "STRING COLLATE UTF8_LCASE", types, "`")


def start_zetasql(_):
    from zetasql import types as zeta
    from zetasql.api import CatalogBuilder
    from zetasql.core import ZetaSqlLocalService
    from zetasql.core.exceptions import ServerError

    language = zeta.LanguageOptions.maximum_features()
    language.product_mode = zeta.ProductMode.PRODUCT_EXTERNAL
    language.enabled_language_features += [
        zeta.LanguageFeature.FEATURE_ANNOTATION_FRAMEWORK,
        zeta.LanguageFeature.FEATURE_COLLATION_SUPPORT,
    ]
    functions = zeta.ZetaSQLBuiltinFunctionOptions(language_options=language)
    catalog = CatalogBuilder("test").with_builtin_functions(functions).build()
    service = ZetaSqlLocalService.get_instance()
    evaluate = functools.partial(
        service.evaluate_query,
        options=zeta.AnalyzerOptions(language_options=language, default_timezone="Asia/Tokyo"),
        registered_catalog_id=service.register_catalog(simple_catalog=catalog).registered_id,
    )
    types = {"f": "FLOAT64", "i": "INT64", "b": "BOOL", "M": "DATETIME", "Z": "TIMESTAMP"}
    yield ZetaSql(("bigquery",), evaluate, ServerError, "STRING", types)  # It has no collations.


NOCASE = "TEXT COLLATE NOCASE"
SQLITE = Database((None, "sqlite"), sqlite3.connect(":memory:"), sqlite3.Error, NOCASE, TYPES)
DUCKDB = Database((None, "duckdb"), duckdb.connect(), duckdb.Error, "TEXT", TYPES)
DUCKDB.execute("SET TimeZone = 'America/St_Johns'; SET default_collation = 'nocase'")
atexit.register(SQLITE.connection.close)

OPTIONAL_DATABASES = {
    "EVOLVENT_POSTGRES": connect_postgres,
    "EVOLVENT_MYSQL": connect_mysql,
    "EVOLVENT_SPARK": start_spark,
    "EVOLVENT_ZETASQL": start_zetasql,
}
DATABASES = [SQLITE, DUCKDB]
for variable, connect in OPTIONAL_DATABASES.items():
    if value := os.environ.get(variable):
        DATABASES += connect(value)
