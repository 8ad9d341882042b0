CREATE TABLE conversations (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    title TEXT NOT NULL,
    agent TEXT NOT NULL,
    run_count BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- 1 if the search index has all of it, and else 0. 2 if it is unlisted, which neither lists nor the index read.
    is_indexed BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
-- Lists merge its two halves, which spares every run an index of what is still to be indexed.
CREATE INDEX conversations_by_activity ON conversations (user_name, tenant_id, is_indexed, updated_at, id);

CREATE TABLE entries (
    tenant_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    is_message BIGINT NOT NULL,
    body BLOB NOT NULL,
    -- Its images, PDFs and seeded history, as an entry to merge into `body`, so that transcripts are read without them.
    media BLOB,
    PRIMARY KEY (tenant_id, conversation_id, position)
);

CREATE TABLE setups (
    tenant_id TEXT NOT NULL,
    hash TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (tenant_id, hash)
);

CREATE TABLE runs (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    -- Set for a sub-agent. Its id is its parent's, a dot and a call id, and is also the `conversation_id` of its log.
    parent_id TEXT,
    -- Its place among its conversation's runs, from 1.
    ordinal BIGINT NOT NULL,
    user_name TEXT NOT NULL,
    agent TEXT NOT NULL,
    metadata BLOB NOT NULL,
    status TEXT NOT NULL,
    progress BLOB,
    -- The first entry of a queued run, until it joins the log.
    opening BLOB,
    first_position BIGINT,
    next_position BIGINT,
    -- Set if it has made a summary: the first entry that later prompts depend on.
    prompt_position BIGINT,
    -- Set only while the run is `running`.
    owner TEXT,
    epoch BIGINT NOT NULL,
    claimed_at BIGINT NOT NULL,
    lost_owners BIGINT NOT NULL DEFAULT 0,
    wake_at BIGINT,
    inbox_size BIGINT NOT NULL DEFAULT 0,
    -- Whether another run may be queued behind it.
    is_followed BIGINT NOT NULL DEFAULT 0,
    -- Whether it counts towards its user's runs at once.
    is_limited BIGINT NOT NULL,
    -- Whether it waits for review after a restore.
    is_held BIGINT NOT NULL DEFAULT 0,
    idempotency_key TEXT,
    request_digest BLOB,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE UNIQUE INDEX one_active_run ON runs (conversation_id, tenant_id) WHERE status IN ('running', 'waiting');
CREATE UNIQUE INDEX runs_by_conversation ON runs (conversation_id, tenant_id, ordinal);
CREATE UNIQUE INDEX runs_by_key ON runs (idempotency_key, user_name, tenant_id) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_user ON runs (user_name, tenant_id, id);
CREATE INDEX running_runs ON runs (owner) WHERE status = 'running';
CREATE INDEX summarized_runs ON runs (conversation_id, tenant_id, prompt_position) WHERE prompt_position IS NOT NULL;
CREATE INDEX queued_runs ON runs (created_at) WHERE status = 'queued';
CREATE INDEX held_runs ON runs (tenant_id, id) WHERE is_held = 1;
CREATE INDEX waiting_runs ON runs (wake_at) WHERE status = 'waiting';
-- For lists. An ordinary run is never in it, and the no-op keeps every other query from choosing it.
CREATE INDEX runs_by_rare_status ON runs ((status || ''), tenant_id, id) WHERE status || '' NOT IN ('running', 'completed');
CREATE INDEX limited_runs ON runs (user_name, tenant_id) WHERE status = 'running' AND is_limited = 1;

-- For users with a rate limit: how many runs began in each recent second, as JSON.
CREATE TABLE run_starts (
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    seconds BLOB NOT NULL,
    PRIMARY KEY (tenant_id, user_name)
);

CREATE TABLE uploads (
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    id TEXT NOT NULL,
    -- A hash of its name, type and size, by which it is found when a message that has it is erased.
    label TEXT NOT NULL,
    counted_bytes BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (tenant_id, user_name, id)
);
CREATE INDEX uploads_by_age ON uploads (created_at);

CREATE TABLE inbox (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    -- `cancel`, or the call that a decision is about. The first row on a subject stands.
    subject TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (tenant_id, run_id, subject)
);

CREATE TABLE leases (
    owner TEXT NOT NULL PRIMARY KEY,
    url TEXT NOT NULL,
    renewed_at BIGINT NOT NULL,
    -- Since when it has been renewed without a gap.
    steady_since BIGINT NOT NULL
);
