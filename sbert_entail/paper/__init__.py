"""The paper's rival models and its tables. It is internal: use `sbert-entail reproduce` and `transfer`."""
