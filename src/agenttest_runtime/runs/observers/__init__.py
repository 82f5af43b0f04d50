"""Sources of evidence beside a connection, such as a trace. Each registers itself and imports only light libraries."""
