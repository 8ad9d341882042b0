-- A pgbench script with the shape of one of billing's batches: :items holds and settlements, all for one tenant.
-- It writes nonsense, so give it a database of its own. docs/capacity.md has the commands.
\set first random(1, 9000)
\set last :first + :items - 1
\set run random(1, 1000000000000)
BEGIN;
SELECT entries FROM accounts WHERE tenant_id = 'default' AND user_name = '' FOR UPDATE \gset
SELECT accounts.* FROM generate_series(:first::int, :last::int) i, accounts WHERE tenant_id = 'default' AND user_name = i::text FOR UPDATE OF accounts;
SELECT book FROM generate_series(1, :items::int) i, run_books WHERE tenant_id = 'default' AND run_id = (:run::bigint + i)::text;
WITH books AS (
    INSERT INTO run_books SELECT 'default', (:run::bigint + i)::text, i::text, 1, repeat('b', 400)::bytea
    FROM generate_series(1, :items::int) i ON CONFLICT DO NOTHING
), lines AS (
    INSERT INTO ledger SELECT 'default', :entries::bigint + i, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, (:first::int + i)::text, 'agent', 'model', '', NULL, NULL, repeat('d', 250)::bytea
    FROM generate_series(1, (:items::int + 1) / 2) i
)
UPDATE accounts SET spent = spent + 1, entries = entries + :items::int
FROM (SELECT '' UNION ALL SELECT generate_series(:first::int, :last::int)::text) payers (name) WHERE tenant_id = 'default' AND user_name = name;
COMMIT;
