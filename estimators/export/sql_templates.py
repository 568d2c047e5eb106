"""The SQL fragments that differ between dialects in ways that sqlglot does not translate."""

_OFFSET_TO_UTC = (  # Text without an offset gets +00.
    r"(CAST(REGEXP_REPLACE(REGEXP_REPLACE({0}, '^([0-9-]+)$', '\1 00:00'), "
    r"'([ T][0-9:.]+)$', '\1+00') AS TIMESTAMPTZ) AT TIME ZONE 'UTC')"
)
_NATIVE_TO_UTC = "(TO_TIMESTAMP(FLOOR(EXTRACT(EPOCH FROM {0}))) AT TIME ZONE 'UTC')"
_LOCAL_TIME_PATTERN = "^[0-9-]+(?:[ T][0-9:.]+)?"
_OFFSET_PATTERN = ":.*([-+][0-9:]+)$"
_BIGQUERY_LOCAL_TIME = (  # A time must have its seconds.
    f"REGEXP_REPLACE(REGEXP_EXTRACT({{0}}, '{_LOCAL_TIME_PATTERN}'), "
    r"'([ T][0-9]+:[0-9]+)$', r'\1:00')"
)
_TSQL_WITHOUT_LETTERS = "REPLACE(TRIM(' ZUTCGM' FROM {0}), 'T', ' ')"

TEMPLATES: dict[str, dict[str | None, str]] = {
    # Text for string functions, which PostgreSQL rejects under a case-insensitive collation.
    "text": {"*": "CAST({0} AS TEXT)", "postgres": 'CAST({0} AS TEXT) COLLATE "C"'},
    "date_text": {  # The same, where a native date must become ISO 8601.
        "*": "CAST({0} AS TEXT)",
        "postgres": 'CAST({0} AS TEXT) COLLATE "C"',
        "tsql": "CONVERT(NVARCHAR(MAX), {0}, 121)",
        "snowflake": "COLLATE(CAST({0} AS VARCHAR), '')",  # REGEXP_SUBSTR rejects a collation.
    },
    "exact": {  # Text that equals only the same characters, whatever the column's collation.
        "*": 'CAST({0} AS TEXT) COLLATE "C"',
        "sqlite": "{0} COLLATE BINARY",
        "mysql": "CAST(CONVERT({0} USING utf8mb4) AS BINARY)",
        "tsql": "{0} COLLATE Latin1_General_BIN2",
        **dict.fromkeys(["bigquery", "snowflake"], "COLLATE({0}, '')"),
        "spark": "{0} COLLATE UTF8_BINARY",
    },
    "null_if_empty": {  # NULL for an empty string. The column may hold numbers.
        "*": "NULLIF(CAST({0} AS TEXT), '')",
        None: "NULLIF({0} || '', '')",
        "sqlite": "NULLIF({0}, '')",
    },
    "is_number": {  # Whether a value has a numeric type.
        "*": "CASE WHEN 1 = 0 THEN {0} ELSE '00' END = '0'",  # Both strings take the value's type.
        "sqlite": "{0} < ''",  # Numbers sort before all text.
        "mysql": "CHARSET({0}) = 'binary'",
        "bigquery": "TYPEOF({0}) <> 'STRING'",
        "snowflake": "SYSTEM$TYPEOF({0}) NOT LIKE 'VARCHAR%'",
        "spark": "TYPEOF({0}) NOT LIKE 'string%'",
    },
    "is_numeral": {
        "*": "TRY_CAST({0} AS DOUBLE PRECISION) IS NOT NULL",
        **dict.fromkeys(
            [None, "sqlite", "postgres"],
            "TRIM(NULLIF(LTRIM(LOWER({0}), ' +-.'), ''), '0123456789. ') IN ('', 'e', 'e-', 'e+') "
            "AND LOWER({0}) NOT LIKE 'e%'",
        ),
        "mysql": "{0} REGEXP '^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'",
        "tsql": "TRY_CAST({0} AS FLOAT) IS NOT NULL AND {0} LIKE '%[0-9]%'",  # '' is cast to 0.
        "snowflake": "TRY_TO_DOUBLE({0}) IS NOT NULL",
    },
    "greatest": {"*": "GREATEST({0})", "sqlite": "MAX({0})"},
    "least": {"*": "LEAST({0})", "sqlite": "MIN({0})"},
    # The next three return a UTC timestamp: from ISO text, from ISO text with any offset, and from
    # a native date. SQLite stores dates as text, and parses only offsets such as +01:00.
    "timestamp": {
        "*": "CAST({0} AS TIMESTAMP)",
        "sqlite": "{0}",
        "mysql": "CAST({0} AS DATETIME(6))",
        "tsql": "TRY_CAST({0} AS DATETIME2)",
        "bigquery": f"SAFE_CAST({_BIGQUERY_LOCAL_TIME} AS DATETIME)",
        "snowflake": "TRY_CAST({0} AS TIMESTAMP_NTZ)",
        "spark": "TRY_CAST({0} AS TIMESTAMP_NTZ)",
    },
    "zoned": {
        "sqlite": "strftime('%Y-%m-%d %H:%M:%f', (SELECT coalesce(julianday(t), "
        "julianday(t || ':00'), julianday(substr(t, 1, length(t) - 2) || ':' || substr(t, -2))) "
        "FROM (SELECT rtrim({0}, ' UTCGM') AS t)))",
        "postgres": _OFFSET_TO_UTC,
        "duckdb": _OFFSET_TO_UTC,
        "mysql": "(CAST(NULLIF(REGEXP_SUBSTR({0}, '^[0-9]+-[0-9]+-[0-9]+([ T][0-9:.]+)?'), '') AS "
        "DATETIME(6)) - INTERVAL TIME_TO_SEC(100 * RPAD(REPLACE(COALESCE(REGEXP_SUBSTR("
        "SUBSTRING({0}, 11), '[-+][0-9:]+$'), ''), ':', ''), 5, '0')) SECOND)",
        # SQL Server parses only +01:00 too, so +01 and +0100 are completed.
        "tsql": f"CAST(SWITCHOFFSET(COALESCE(TRY_CAST({_TSQL_WITHOUT_LETTERS} AS DATETIMEOFFSET), "
        f"TRY_CAST({_TSQL_WITHOUT_LETTERS} + ':00' AS DATETIMEOFFSET), "
        f"CAST(STUFF({_TSQL_WITHOUT_LETTERS}, LEN({{0}}) - 1, 0, ':') AS DATETIMEOFFSET)), 0) "
        "AS DATETIME2)",
        "bigquery": f"DATETIME(TIMESTAMP({_BIGQUERY_LOCAL_TIME}, COALESCE(REGEXP_EXTRACT("
        r"REGEXP_REPLACE({0}, r'([-+]\d\d)(\d\d)$', r'\1:\2'), "
        f"'{_OFFSET_PATTERN}'), 'UTC')), 'UTC')",
        "snowflake": "CAST(CONVERT_TIMEZONE('UTC', TO_TIMESTAMP_TZ(TO_VARCHAR(CAST("
        "REGEXP_SUBSTR({0}, '^[0-9-]+([ T][0-9:.]+)?') AS TIMESTAMP_NTZ), "
        "'YYYY-MM-DD HH24:MI:SS.FF9') || ' ' || RPAD(REPLACE(COALESCE("
        "REGEXP_SUBSTR({0}, '[-+][0-9:]+$', 11), '+'), ':', ''), 5, '0'), "
        "'YYYY-MM-DD HH24:MI:SS.FF9 TZHTZM')) AS TIMESTAMP_NTZ)",
        "spark": f"CONVERT_TIMEZONE(COALESCE(NULLIF(REGEXP_EXTRACT({{0}}, '{_OFFSET_PATTERN}'), "
        f"''), 'UTC'), 'UTC', CAST(REGEXP_EXTRACT({{0}}, '{_LOCAL_TIME_PATTERN}', 0) "
        "AS TIMESTAMP_NTZ))",
    },
    "native": {
        "*": "{0}",
        "postgres": _NATIVE_TO_UTC,
        "duckdb": _NATIVE_TO_UTC,
        "tsql": "CAST(SWITCHOFFSET(CAST({0} AS DATETIMEOFFSET), 0) AS DATETIME2)",
        "bigquery": "IF(TYPEOF({0}) = 'TIMESTAMP', DATETIME(CAST({0} AS TIMESTAMP), 'UTC'), "
        "CAST({0} AS DATETIME))",
        "snowflake": "IFF(SYSTEM$TYPEOF({0}) RLIKE 'TIMESTAMP_?L?TZ.*', "
        "CAST(CONVERT_TIMEZONE('UTC', CAST({0} AS TIMESTAMP_TZ)) AS TIMESTAMP_NTZ), "
        "CAST({0} AS TIMESTAMP_NTZ))",
        # Spark loads a time that has no zone as a TIMESTAMP in the session's. This reverses that.
        "spark": "CAST({0} AS TIMESTAMP_NTZ)",
    },
    "instant_text": {  # ISO text in which a native date keeps its offset, as Spark's CAST does not.
        "spark": "IF(TYPEOF({0}) = 'timestamp', DATE_FORMAT(CAST({0} AS TIMESTAMP), "
        "'yyyy-MM-dd HH:mm:ss.SSSSSSxxxxx'), CAST({0} AS STRING))",
    },
    "weekday": {  # Sunday is 0.
        "*": "EXTRACT(DOW FROM {0})",
        "sqlite": "(0 + strftime('%w', substr({0}, 1, 10)))",
        **dict.fromkeys(["mysql", "spark"], "(DAYOFWEEK({0}) - 1)"),
        "bigquery": "(EXTRACT(DAYOFWEEK FROM {0}) - 1)",
        "snowflake": "(DAYOFWEEKISO({0}) % 7)",
    },
    "month": {"*": "EXTRACT(MONTH FROM {0})", "sqlite": "(0 + substr({0}, 6, 2))"},
    "hour": {"*": "EXTRACT(HOUR FROM {0})", "sqlite": "(0 + substr({0}, 12, 2))"},
    "seconds": {  # Since 1970.
        "*": "EXTRACT(EPOCH FROM {0})",
        "sqlite": "round((julianday({0}) - 2440587.5) * 86400, 3)",
        "mysql": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {0}) / 1e6)",
        "tsql": "(DATEDIFF_BIG(MICROSECOND, '1970-01-01', {0}) / 1e6)",
        "bigquery": "(DATETIME_DIFF({0}, DATETIME '1970-01-01', MICROSECOND) / 1e6)",
        "snowflake": "(DATE_PART(EPOCH_MICROSECOND, {0}) / 1e6)",
        "spark": "(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {0}) / 1e6)",
    },
}
"""Templates by name and dialect. For other dialects, sqlglot translates "*" from PostgreSQL."""
