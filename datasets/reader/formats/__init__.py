"""The cells of workbooks, Parquet and ARFF files, and the detection of a file's format."""
