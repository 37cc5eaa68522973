-- Definitions, grants, roles and settings, a row each. Any role may read these catalogs.
-- An oid from 16384 was made after initdb.
WITH spaces AS (
	SELECT oid, nspname, nspowner, nspacl, CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END AS prefix
	FROM pg_namespace WHERE nspname !~ '^pg_(temp|toast)'
), relations AS (
	SELECT c.*, s.prefix || c.relname AS name,
		CASE c.relkind WHEN 'v' THEN 'views' WHEN 'S' THEN 'sequence_definitions' WHEN 'c' THEN 'composite_types' ELSE 'tables' END AS section
	FROM pg_class c JOIN spaces s ON s.oid = c.relnamespace WHERE c.oid >= 16384 AND c.relkind NOT IN ('i', 'I')
), entries (path, value) AS (
	SELECT ARRAY[section, name, 'definition'], jsonb_strip_nulls(jsonb_build_object(
		'kind', relkind, 'owner', pg_get_userbyid(relowner), 'persistence', relpersistence, 'options', reloptions,
		'row_security', relrowsecurity, 'force_row_security', relforcerowsecurity, 'replica_identity', relreplident,
		'query', CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(oid) END, 'bound', pg_get_expr(relpartbound, oid),
		'parents', (SELECT jsonb_agg(inhparent::regclass::text ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = r.oid),
		'sequence', (SELECT to_jsonb(q) - 'seqrelid' FROM pg_sequence q WHERE seqrelid = r.oid)))
	FROM relations r
	UNION ALL SELECT ARRAY[section, name, 'columns', attname::text], to_jsonb(concat_ws(' ', format_type(atttypid, atttypmod),
		CASE WHEN attnotnull THEN 'NOT NULL' END, 'DEFAULT ' || pg_get_expr(adbin, adrelid), 'IDENTITY ' || nullif(attidentity::text, ''),
		'GRANTS ' || attacl::text))
	FROM relations r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped AND relkind <> 'S'
		LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
	UNION ALL SELECT ARRAY[section, name, 'indexes', (SELECT relname::text FROM pg_class WHERE oid = indexrelid)], to_jsonb(pg_get_indexdef(indexrelid))
	FROM relations r JOIN pg_index ON indrelid = r.oid
	UNION ALL SELECT ARRAY[section, name, 'constraints', conname::text], to_jsonb(pg_get_constraintdef(c.oid))
	FROM relations r JOIN pg_constraint c ON conrelid = r.oid
	UNION ALL SELECT ARRAY[section, name, 'triggers', tgname::text], to_jsonb(pg_get_triggerdef(t.oid) || '; enabled: ' || tgenabled::text)
	FROM relations r JOIN pg_trigger t ON tgrelid = r.oid WHERE NOT tgisinternal OR tgenabled <> 'O'
	UNION ALL SELECT ARRAY[section, name, 'rules', rulename::text], to_jsonb(pg_get_ruledef(w.oid) || ' enabled: ' || ev_enabled::text)
	FROM relations r JOIN pg_rewrite w ON ev_class = r.oid WHERE rulename <> '_RETURN'
	UNION ALL SELECT ARRAY[section, name, 'policies', polname::text], jsonb_build_object('command', polcmd, 'permissive', polpermissive,
		'roles', polroles::regrole[]::text, 'using', pg_get_expr(polqual, polrelid), 'check', pg_get_expr(polwithcheck, polrelid))
	FROM relations r JOIN pg_policy ON polrelid = r.oid
	UNION ALL SELECT ARRAY['functions', p.oid::regprocedure::text], to_jsonb(concat_ws(' ',
		CASE WHEN prokind <> 'a' THEN pg_get_functiondef(p.oid) END, 'OWNER', pg_get_userbyid(proowner)))
	FROM pg_proc p JOIN spaces s ON s.oid = pronamespace
	WHERE p.oid >= 16384 AND (prosecdef OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'))
	UNION ALL SELECT ARRAY['types', prefix || typname], jsonb_strip_nulls(jsonb_build_object('kind', typtype, 'owner', pg_get_userbyid(typowner),
		'not_null', typnotnull, 'default', typdefault, 'labels', (SELECT jsonb_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
		'constraints', (SELECT jsonb_object_agg(conname, pg_get_constraintdef(oid)) FROM pg_constraint WHERE contypid = t.oid)))
	FROM pg_type t JOIN spaces s ON s.oid = typnamespace WHERE t.oid >= 16384 AND typrelid = 0 AND typelem = 0
	UNION ALL SELECT ARRAY['schemas', nspname::text], jsonb_build_object('owner', pg_get_userbyid(nspowner)) FROM spaces
	UNION ALL SELECT ARRAY['extensions', extname::text], to_jsonb(extversion) FROM pg_extension
	UNION ALL SELECT ARRAY['databases', datname::text], jsonb_build_object('owner', pg_get_userbyid(datdba),
		'allows_connections', datallowconn, 'connection_limit', datconnlimit, 'template', datistemplate) FROM pg_database
	UNION ALL SELECT ARRAY['roles', rolname::text], to_jsonb(r) - 'oid' - 'rolname' - 'rolpassword' - 'rolconfig' FROM pg_roles r
	UNION ALL SELECT ARRAY['memberships', pg_get_userbyid(member)::text, pg_get_userbyid(roleid)::text, pg_get_userbyid(grantor)::text],
		to_jsonb(m) - 'oid' - 'member' - 'roleid' - 'grantor' FROM pg_auth_members m
	UNION ALL SELECT ARRAY['settings', concat_ws(' ', (SELECT 'role ' || rolname FROM pg_roles WHERE oid = setrole),
		(SELECT 'database ' || datname FROM pg_database WHERE oid = setdatabase)), split_part(setting, '=', 1)], to_jsonb(substr(setting, strpos(setting, '=') + 1))
	FROM pg_db_role_setting, unnest(setconfig) setting
	-- Built-in objects count too: a grant on pg_authid or pg_read_file gives much away.
	UNION ALL SELECT ARRAY['grants', object, split_part(item::text, '=', 1) || ' from ' || split_part(item::text, '/', 2)], to_jsonb(substring(item::text FROM '=(.*)/'))
	FROM (
		SELECT 'table ' || prefix || relname, coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
			FROM pg_class c JOIN spaces s ON s.oid = relnamespace WHERE relkind NOT IN ('i', 'I', 'c') AND (c.oid >= 16384 OR relacl IS NOT NULL)
		UNION ALL SELECT 'function ' || p.oid::regprocedure, proacl FROM pg_proc p JOIN spaces s ON s.oid = pronamespace WHERE proacl IS NOT NULL
		UNION ALL SELECT 'type ' || prefix || typname, typacl FROM pg_type JOIN spaces s ON s.oid = typnamespace WHERE typacl IS NOT NULL
		UNION ALL SELECT 'schema ' || nspname, coalesce(nspacl, acldefault('n', nspowner)) FROM spaces
		UNION ALL SELECT 'database ' || datname, coalesce(datacl, acldefault('d', datdba)) FROM pg_database
		UNION ALL SELECT 'language ' || lanname, lanacl FROM pg_language
		UNION ALL SELECT 'server ' || srvname, srvacl FROM pg_foreign_server
		UNION ALL SELECT concat_ws(' ', 'default', defaclobjtype, 'in', defaclnamespace::regnamespace), defaclacl FROM pg_default_acl
	) acls (object, acl), unnest(acl) item
	UNION ALL SELECT ARRAY['large_objects', oid::text], to_jsonb(concat_ws(' ', pg_get_userbyid(lomowner), lomacl)) FROM pg_largeobject_metadata
	UNION ALL SELECT ARRAY['comments', pg_describe_object(classoid, objoid, objsubid)], to_jsonb(description) FROM pg_description WHERE objoid >= 16384
	UNION ALL SELECT ARRAY['event_triggers', evtname::text], to_jsonb(concat_ws(' ', evtevent, evtfoid::regproc, evttags, 'enabled:', evtenabled)) FROM pg_event_trigger
	UNION ALL SELECT ARRAY['publications', pubname::text], to_jsonb(p) - 'oid' - 'pubname' - 'pubowner' FROM pg_publication p
	UNION ALL SELECT ARRAY['subscriptions', subname::text], to_jsonb(subenabled) FROM pg_subscription
	-- Of any other kind of object, such as a cast or a foreign server, only that it exists.
	UNION ALL SELECT ARRAY['other', pg_describe_object(classid, objid, 0)], 'true' FROM pg_depend
	WHERE objid >= 16384 AND classid::regclass::text NOT IN
		('pg_class', 'pg_type', 'pg_proc', 'pg_constraint', 'pg_trigger', 'pg_rewrite', 'pg_policy', 'pg_attrdef', 'pg_namespace', 'pg_extension', 'pg_default_acl')
	GROUP BY classid, objid HAVING bool_and(deptype <> 'e')
)
SELECT to_json(path) AS path, value FROM entries WHERE array_position(path, NULL) IS NULL
