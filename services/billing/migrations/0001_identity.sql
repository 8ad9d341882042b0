CREATE TABLE tenants (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL
);
INSERT INTO tenants VALUES ('default', 'default');

CREATE TABLE api_keys (
    id TEXT NOT NULL PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    role BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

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
