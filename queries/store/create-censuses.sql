-- A store is whole without this table, so it is no part of the schema's version.
CREATE TABLE IF NOT EXISTS source_censuses (
	source INTEGER PRIMARY KEY REFERENCES source_records,
	checksum INTEGER NOT NULL, -- of the data, and of what it was taken from
	data BLOB NOT NULL
);
