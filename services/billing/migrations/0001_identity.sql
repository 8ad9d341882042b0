-- The limits are for each user who has none of their own. 0 is no limit.
CREATE TABLE tenants (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    runs_per_minute BIGINT NOT NULL DEFAULT 0,
    runs_at_once BIGINT NOT NULL DEFAULT 0
);
INSERT INTO tenants (id, name) VALUES ('default', 'default');

-- A NULL limit follows the default.
CREATE TABLE users (
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    origin BIGINT NOT NULL,
    display_name TEXT NOT NULL DEFAULT '',
    email TEXT NOT NULL DEFAULT '',
    own_per_minute BIGINT,
    own_at_once BIGINT,
    first_seen_at BIGINT,
    PRIMARY KEY (tenant_id, user_name)
);
CREATE INDEX users_who_signed_up ON users (user_name) WHERE origin = 4;
INSERT INTO users (tenant_id, user_name, origin) VALUES ('default', 'admin', 1);

-- Keys, sessions and login links, by the hashes of their secrets. Only a key has an id, and outlives its use.
CREATE TABLE credentials (
    hash BLOB NOT NULL PRIMARY KEY,
    kind TEXT NOT NULL,
    id TEXT UNIQUE,
    label TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    role BIGINT NOT NULL,
    self_registered BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT
);
CREATE INDEX credentials_by_user ON credentials (tenant_id, user_name, id);
CREATE INDEX keys_by_tenant ON credentials (tenant_id, id) WHERE id IS NOT NULL;
CREATE INDEX sessions_by_expiry ON credentials (expires_at) WHERE id IS NULL;

-- An empty part of the scope matches anything.
CREATE TABLE pauses (
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    tool TEXT NOT NULL,
    reason TEXT NOT NULL,
    paused_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, user_name, tool)
);
