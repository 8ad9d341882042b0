-- An event for one address, until that has accepted it. The columns from `conversation_id` on are its run's.
CREATE TABLE webhooks (
    tenant_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    id TEXT NOT NULL,
    -- A hash, since a URL may hold a secret.
    address TEXT NOT NULL,
    event BLOB NOT NULL,
    attempts BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    conversation_id TEXT NOT NULL,
    parent_id TEXT,
    user_name TEXT NOT NULL,
    agent TEXT NOT NULL,
    metadata BLOB NOT NULL,
    PRIMARY KEY (tenant_id, run_id, id, address)
);
CREATE INDEX webhooks_by_due ON webhooks (address, due_at);

CREATE TABLE chats (
    door TEXT NOT NULL,
    id TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    is_private BIGINT NOT NULL,
    conversation_id TEXT,
    agent TEXT,
    PRIMARY KEY (door, id)
);
CREATE INDEX chats_by_user ON chats (user_name, tenant_id);

CREATE TABLE chat_work (
    door TEXT NOT NULL,
    id TEXT NOT NULL,
    chat_id TEXT NOT NULL,
    -- `new`, `taken` or `done`. What is done has no body, and stays only so that a repeat is known.
    stage TEXT NOT NULL,
    body BLOB,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (door, id)
);
CREATE INDEX chat_work_by_stage ON chat_work (stage, door, created_at, id);

CREATE TABLE door_leases (
    door TEXT NOT NULL PRIMARY KEY,
    holder TEXT NOT NULL,
    renewed_at BIGINT NOT NULL
);
