"""Ways to reach an agent. A module here is found by the connection's `type`, and imports only light libraries."""
