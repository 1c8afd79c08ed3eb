"""What a file's name says of it. The command line reads this before it loads anything heavy."""

PAGES = (".html", ".htm")
PARQUET = (".parquet", ".pq", ".parq")
WRITTEN_TABLES = (".csv", ".parquet", ".pq")
_MODELS = (".ifonly", ".joblib", ".onnx", ".pkl", ".pt", ".pt2", ".py", ".safetensors", ".vae")
_STUDIES = (".db", ".db-journal", ".sqlite", ".sqlite-journal")
NOT_DATA = (*PAGES, *_MODELS, *_STUDIES, ".md", ".toml", ".ini", ".pdf", ".png", ".jpg")
"""These may lie in a folder of data, and are passed over."""
