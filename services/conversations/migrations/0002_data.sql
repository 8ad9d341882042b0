-- What has vanished for its user, and is still to be removed from the three services.
CREATE TABLE erasures (
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    -- Empty for what is kept about the user apart from conversations.
    conversation_id TEXT NOT NULL,
    -- When the conversation was last active.
    active_at BIGINT NOT NULL,
    -- Once the rows are removed, the job is no longer due, and waits only for the files to be scrubbed.
    due_at BIGINT,
    removed_at BIGINT,
    PRIMARY KEY (tenant_id, user_name, conversation_id)
);
CREATE INDEX erasures_by_due ON erasures (due_at);

CREATE TABLE shares (
    slug TEXT NOT NULL PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    kind BIGINT NOT NULL,
    title TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    snapshot BLOB NOT NULL
);
CREATE INDEX shares_by_user ON shares (user_name, tenant_id, created_at, slug);
CREATE INDEX shares_by_conversation ON shares (conversation_id, tenant_id);

CREATE TABLE search_documents (
    -- sqlite: number INTEGER PRIMARY KEY,
    tenant_id TEXT NOT NULL,
    user_name TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- The conversation's distinct terms, each after its user's mark and between spaces. Very many fill several rows.
    terms TEXT NOT NULL
);
CREATE INDEX search_by_conversation ON search_documents (conversation_id, tenant_id);
CREATE INDEX search_by_activity ON search_documents (user_name, tenant_id, updated_at, conversation_id);
-- postgres: CREATE INDEX search_by_term ON search_documents
-- postgres:     USING gin (array_to_tsvector(string_to_array(trim(terms), ' '))) WITH (gin_pending_list_limit = 512);
-- sqlite: CREATE VIRTUAL TABLE search_by_term USING fts5 (
-- sqlite:     terms, content = search_documents, content_rowid = number, tokenize = ascii, detail = none, columnsize = 0
-- sqlite: );
-- sqlite: INSERT INTO search_by_term (search_by_term, rank) VALUES ('secure-delete', 1);
-- sqlite: CREATE TRIGGER search_added AFTER INSERT ON search_documents BEGIN
-- sqlite:     INSERT INTO search_by_term (rowid, terms) VALUES (new.number, new.terms);
-- sqlite: END;
-- sqlite: CREATE TRIGGER search_removed AFTER DELETE ON search_documents BEGIN
-- sqlite:     INSERT INTO search_by_term (search_by_term, rowid, terms) VALUES ('delete', old.number, old.terms);
-- sqlite: END;
