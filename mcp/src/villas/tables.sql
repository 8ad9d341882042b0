-- Dates are ISO 8601 text, and amounts decimal text. A night is named by the date on which it begins.
CREATE TABLE villas (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL,
    owner TEXT NOT NULL,
    manager TEXT,
    name TEXT NOT NULL,
    place TEXT NOT NULL,
    description TEXT NOT NULL,
    -- The three above, in lower case.
    words TEXT NOT NULL,
    max_guests BIGINT NOT NULL,
    min_nights BIGINT NOT NULL,
    nightly_price TEXT NOT NULL,
    currency TEXT NOT NULL,
    fee_percent BIGINT NOT NULL,
    is_listed BIGINT NOT NULL,
    invitation_hash TEXT UNIQUE,
    invited_at BIGINT,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX villas_by_owner ON villas (owner, tenant_id);
CREATE INDEX villas_by_manager ON villas (manager, tenant_id);

-- A night that is taken: by a confirmed booking or, with none, by its host. The key makes a double booking impossible.
CREATE TABLE villa_nights (
    tenant_id TEXT NOT NULL,
    villa_id TEXT NOT NULL,
    night TEXT NOT NULL,
    booking_id TEXT,
    PRIMARY KEY (tenant_id, villa_id, night)
);

CREATE TABLE villa_prices (
    tenant_id TEXT NOT NULL,
    villa_id TEXT NOT NULL,
    night TEXT NOT NULL,
    price TEXT NOT NULL,
    PRIMARY KEY (tenant_id, villa_id, night)
);

CREATE TABLE villa_bookings (
    tenant_id TEXT NOT NULL,
    id TEXT NOT NULL,
    villa_id TEXT NOT NULL,
    guest TEXT NOT NULL,
    guest_name TEXT NOT NULL,
    guests BIGINT NOT NULL,
    check_in TEXT NOT NULL,
    check_out TEXT NOT NULL,
    total TEXT NOT NULL,
    -- `requested`, `confirmed`, `declined` or `cancelled`.
    status TEXT NOT NULL,
    guest_note TEXT,
    -- Given with the latest change of status.
    reason TEXT,
    -- The manager's share, as it was at the confirmation.
    fee_percent BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX villa_bookings_by_guest ON villa_bookings (guest, tenant_id, check_out);
CREATE INDEX villa_bookings_by_villa ON villa_bookings (villa_id, tenant_id, check_out);

CREATE TABLE villa_documents (
    tenant_id TEXT NOT NULL,
    villa_id TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    is_public BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, villa_id, title)
);

-- What each recent change answered, so that a repeat of its call gets the same result and the same notices.
CREATE TABLE villa_receipts (
    id TEXT NOT NULL PRIMARY KEY,
    outcome BLOB,
    created_at BIGINT NOT NULL
);
CREATE INDEX villa_receipts_by_age ON villa_receipts (created_at);
