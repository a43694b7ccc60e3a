SELECT checksum, data FROM source_censuses WHERE source = ?;
