-- One row for each call that is not read-only, or that keeps its server waiting for a person: its claim, its result and its
-- line in the audit log.
CREATE TABLE tool_calls (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    call_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    tool TEXT NOT NULL,
    input BLOB NOT NULL,
    verdict BIGINT NOT NULL,
    decider TEXT,
    created_at BIGINT NOT NULL,
    -- Names the attempt that may send the call. NULL for a call that was never sent, and between two of its rounds.
    claim TEXT,
    lease_until BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    -- How many questions had been answered when it was last sent on.
    round BIGINT NOT NULL,
    -- What that round asked. With a claim, the server is waiting on the claimant's connection.
    question BLOB,
    -- For that claimant to pass on, as JSON.
    answer BLOB,
    -- Both are NULL while the call is in flight.
    status BIGINT,
    result BLOB,
    -- 1 once anyone was told `unknown`, whatever is learnt later.
    was_unknown BIGINT NOT NULL,
    resolved_by TEXT,
    note BLOB,
    PRIMARY KEY (tenant_id, run_id, call_id)
);
CREATE INDEX tool_calls_by_time ON tool_calls (tenant_id, created_at, run_id, call_id);
CREATE INDEX tool_calls_by_status ON tool_calls (tenant_id, status, created_at, run_id, call_id);
CREATE INDEX tool_calls_by_user ON tool_calls (user_name, tenant_id, created_at, run_id, call_id);
CREATE INDEX tool_calls_by_tool ON tool_calls (tool, tenant_id, created_at, run_id, call_id);
CREATE INDEX tool_calls_by_conversation ON tool_calls (tenant_id, conversation_id, tool, was_unknown);
CREATE INDEX tool_calls_in_flight ON tool_calls (claim) WHERE status IS NULL;

-- The tools that must ask in a fork, because a call of them was `unknown` in its original.
CREATE TABLE inherited_unknowns (
    tenant_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    user_name TEXT NOT NULL,
    PRIMARY KEY (tenant_id, conversation_id, tool)
);
CREATE INDEX inherited_unknowns_by_user ON inherited_unknowns (user_name, tenant_id);

-- The whole text of each result that was cut.
CREATE TABLE tool_results (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    call_id TEXT NOT NULL,
    page BIGINT NOT NULL,
    page_count BIGINT NOT NULL,
    start_byte BIGINT NOT NULL,
    conversation_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (tenant_id, run_id, call_id, page)
);

-- How many calls that are not read-only each user has made in their current minute.
CREATE TABLE tool_rates (
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    began_at BIGINT NOT NULL,
    calls BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, user_name)
);

-- Each user's own account at a server. The fingerprint keeps its tokens from another server that takes the name.
CREATE TABLE tool_accounts (
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    server TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- What the server last asked of this user, as JSON.
    challenge BLOB,
    -- The authorization under way, sealed, and the hash of its `state`.
    attempt BLOB,
    attempt_hash TEXT,
    -- Sealed. All three are NULL unless the account is connected, and the version changes with the tokens.
    tokens BLOB,
    version TEXT,
    connected_at BIGINT,
    -- While one replica refreshes the tokens, the others wait.
    refreshing_until BIGINT NOT NULL DEFAULT 0,
    -- What the server last listed to this user, as JSON.
    definitions BLOB,
    definitions_hash TEXT,
    listed_at BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, user_name, server, fingerprint)
);
CREATE INDEX tool_accounts_by_server ON tool_accounts (server, fingerprint);

-- What each server last listed, as JSON.
CREATE TABLE tool_servers (
    server TEXT NOT NULL PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    definitions BLOB NOT NULL
);
