DELETE FROM source_censuses WHERE source = ?;
