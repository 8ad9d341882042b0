-- Amounts are nano-dollars, and times Unix milliseconds. A day is written 20270104, and its month 20270100.

-- A tenant's row is locked for every change to its books, so entries commit in the order of their numbers.
CREATE TABLE accounts (
    tenant_id TEXT NOT NULL,
    -- Empty for the tenant's own account.
    user_name TEXT NOT NULL,
    credit BIGINT,
    daily BIGINT,
    monthly BIGINT,
    -- A tenant's are for its users. A user's are those they enrolled with, and come last.
    default_credit BIGINT,
    default_daily BIGINT,
    default_monthly BIGINT,
    markup_basis_points BIGINT NOT NULL DEFAULT 0,
    customer_id TEXT,
    spent BIGINT NOT NULL DEFAULT 0,
    held BIGINT NOT NULL DEFAULT 0,
    -- In the day and the month of `as_of`.
    spent_in_day BIGINT NOT NULL DEFAULT 0,
    spent_in_month BIGINT NOT NULL DEFAULT 0,
    as_of BIGINT NOT NULL DEFAULT 0,
    -- A tenant's last entry.
    entries BIGINT NOT NULL DEFAULT 0,
    -- Warnings given and the oldest waiter, as JSON.
    notes BLOB,
    PRIMARY KEY (tenant_id, user_name)
);
INSERT INTO accounts (tenant_id, user_name) VALUES ('default', '');

-- A root run and its children: holds, fences, totals and entry numbers as JSON, so that one lookup reads them all.
CREATE TABLE run_books (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    held BIGINT NOT NULL,
    book BLOB NOT NULL,
    PRIMARY KEY (tenant_id, run_id)
);

-- Append-only. A row is both sides of a transfer: its user's account, and the one that its kind names.
CREATE TABLE ledger (
    tenant_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    day BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    credit BIGINT NOT NULL,
    cache_savings BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    tool TEXT NOT NULL,
    customer_id TEXT,
    idempotency_key TEXT,
    -- What no query looks at, as JSON.
    details BLOB NOT NULL,
    -- The run's, as JSON.
    metadata BLOB,
    PRIMARY KEY (tenant_id, number)
);
CREATE INDEX ledger_by_user ON ledger (user_name, tenant_id, number);
CREATE UNIQUE INDEX ledger_by_key ON ledger (idempotency_key, tenant_id) WHERE idempotency_key IS NOT NULL;

-- The last entry that each reader of the ledger has taken.
CREATE TABLE ledger_cursors (
    tenant_id TEXT NOT NULL,
    reader TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, reader)
);

-- Sums of entries for each day and month, for each account and (`is_total`) for the whole tenant.
CREATE TABLE rollups (
    tenant_id TEXT NOT NULL,
    is_total BIGINT NOT NULL,
    period BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    kind BIGINT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    tool TEXT NOT NULL,
    entries BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    credit BIGINT NOT NULL,
    cache_savings BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, is_total, period, user_name, kind, agent, model, tool)
);

-- The outbox for Stripe.
CREATE TABLE meter_events (
    id TEXT NOT NULL PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    customer_id TEXT NOT NULL,
    units BIGINT NOT NULL,
    used_at BIGINT NOT NULL,
    state BIGINT NOT NULL,
    -- When it may next be sent. NULL unless it is pending.
    due_at BIGINT,
    tries BIGINT NOT NULL DEFAULT 0,
    -- The first try that Stripe may have taken.
    in_doubt_since BIGINT,
    problem TEXT NOT NULL DEFAULT ''
);
CREATE INDEX meter_events_by_state ON meter_events (state, id);
CREATE INDEX meter_events_by_due ON meter_events (due_at) WHERE due_at IS NOT NULL;

-- Spend that is in no event yet: less than a unit, or a refund that later usage will use up.
CREATE TABLE meter_remainders (
    tenant_id TEXT NOT NULL,
    customer_id TEXT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, customer_id)
);
