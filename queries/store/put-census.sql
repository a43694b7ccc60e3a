INSERT OR REPLACE INTO source_censuses (source, checksum, data) VALUES (?, ?, ?);
