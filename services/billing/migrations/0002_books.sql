-- Amounts are nano-dollars. `spent` and `held` are sums over the ledger and the holds.
CREATE TABLE accounts (
    tenant_id TEXT NOT NULL,
    -- Empty for the tenant's own account.
    user_name TEXT NOT NULL,
    budget BIGINT,
    daily BIGINT,
    monthly BIGINT,
    default_credit BIGINT,
    default_daily BIGINT,
    default_monthly BIGINT,
    spent BIGINT NOT NULL DEFAULT 0,
    held BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, user_name)
);

CREATE TABLE holds (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    -- What settling needs, as JSON.
    terms BLOB NOT NULL,
    PRIMARY KEY (tenant_id, run_id, epoch, attempt)
);

-- Append-only. A row debits its user's account and credits its provider's.
CREATE TABLE ledger (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    amount BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    provider TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    is_estimate BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, run_id, epoch, attempt)
);
CREATE INDEX ledger_by_user ON ledger (user_name, tenant_id, run_id);

-- The earliest attempt of a run that may still take a hold.
CREATE TABLE fences (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    attempt BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, run_id)
);
