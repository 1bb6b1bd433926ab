"""usage: duckdb_summaries.py [convert GPUPROF TRACE]

DuckDB's answer to the summaries of kernels, CUDA calls and ranges, from Parquet files in this folder
that `convert` has it write. Prints the CPU time of the queries alone, and the sum of all durations.
"""

import os
import subprocess
import sys
import time

import duckdb

# For each table: the columns that name an event, and the rows that count.
SOURCES = {
    "CUPTI_ACTIVITY_KIND_KERNEL": ("demangledName", "true"),
    "CUPTI_ACTIVITY_KIND_RUNTIME": ("nameId", "eventClass <> 67"),
    "NVTX_EVENTS": ("textId, text, eventType, domainId", "eventType IN (59, 60, 70, 71)"),
}


def convert(gpuprof: str, trace: str) -> None:
    for table in (*SOURCES, "StringIds"):
        with open("table.csv", "wb") as rows:
            query = [gpuprof, "query", "-f", "csv", trace, f"SELECT * FROM {table}"]
            subprocess.run(query, stdout=rows, check=True)
        source = """read_csv('table.csv', quote = '"', auto_type_candidates = ['BIGINT'])"""
        duckdb.execute(f"COPY (FROM {source}) TO '{table}.parquet'")
        os.remove("table.csv")


def summarise() -> None:
    duckdb.execute("SELECT 1").fetchall()
    start = time.process_time()
    total = 0
    for table, (names, test) in SOURCES.items():
        rows = duckdb.execute(f"""
            FROM (SELECT sum(d), count(*), avg(d), median(d), min(d), max(d), stddev(d), {names}
                  FROM (SELECT "end" - start AS d, * FROM '{table}.parquet' WHERE {test})
                  GROUP BY {names})
            LEFT JOIN 'StringIds.parquet' ON id = CAST({names.split(",")[0]} AS BIGINT)
            ORDER BY 1 DESC""").fetchall()
        total += sum(row[0] for row in rows)
    print("result", time.process_time() - start, total)


if __name__ == "__main__":
    convert(*sys.argv[2:]) if sys.argv[1:] else summarise()
