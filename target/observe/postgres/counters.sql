-- What moves outside any transaction.
SELECT json_build_array('sequences', CASE schemaname WHEN 'public' THEN '' ELSE schemaname || '.' END || sequencename) AS path,
	last_value AS value,
	(SELECT CASE n.nspname WHEN 'public' THEN '' ELSE n.nspname || '.' END || t.relname
		FROM pg_class s JOIN pg_namespace sn ON sn.oid = s.relnamespace
		JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = s.oid AND d.refclassid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
		JOIN pg_class t ON t.oid = d.refobjid JOIN pg_namespace n ON n.oid = t.relnamespace
		WHERE s.relname = sequencename AND sn.nspname = schemaname LIMIT 1) AS owner
FROM pg_sequences
UNION ALL SELECT json_build_array('replication_slots', slot_name), NULL, NULL FROM pg_replication_slots WHERE NOT temporary
