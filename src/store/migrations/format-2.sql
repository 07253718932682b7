-- From format 1 to format 2. schema.sql explains the new tables and columns.

CREATE TABLE recalled (message_key INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL) STRICT;
